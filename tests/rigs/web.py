"""A web server on loopback whose answers a test chooses."""

import contextlib
import http.server
import threading


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        answer = self.server.answers.get(self.path.partition("?")[0], 404)
        if isinstance(answer, list):  # One answer after another; the last one stays.
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        with contextlib.suppress(ConnectionError):
            if callable(answer):
                answer(self)
            elif isinstance(answer, int):
                self.begin(answer, 0)
            else:
                self.begin(200, len(answer))
                self.wfile.write(answer)

    do_HEAD = do_GET

    def begin(self, status, length, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


def redirect(location):
    return lambda handler: handler.begin(302, 0, Location=location)


def cut_off(handler):
    handler.begin(200, 1000)
    handler.wfile.write(b"x" * 10)


def stall(handler):
    cut_off(handler)
    handler.server.stopping.wait(60)


@contextlib.contextmanager
def web_server(answers, tls=None):
    """`answers` maps a path to bytes, a status, a function of the handler, or a list of those."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answers, server.requests, server.stopping = answers, [], threading.Event()
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()
