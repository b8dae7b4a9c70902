"""One file from Hugging Face, with the user's own token, endpoint and cache."""

from pathlib import Path

from huggingface_hub import errors, hf_hub_download

from iree_bench.errors import BenchError
from iree_bench.files import link_or_copy
from iree_bench.workers.protocol import WorkerRequest, serve


def download_from_hub(request: WorkerRequest, output: Path) -> None:
    repository, path, revision = request["repository"], request["path"], request["revision"]
    try:
        file = hf_hub_download(repository, path, revision=revision, repo_type=request["kind"])
    except errors.RepositoryNotFoundError as error:
        raise BenchError(
            f"Hugging Face has no {request['kind']} repository {repository} that you may read. "
            "Check its name; for a private or gated one, set HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise BenchError(f"{repository} has no revision {revision}. Check its name.") from error
    except errors.RemoteEntryNotFoundError as error:
        raise BenchError(f"{repository} has no file {path}. Check its path.") from error
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError) as error:
        raise BenchError(
            f"Hugging Face did not give {repository}/{path}: {str(error).splitlines()[0]}\n"
            "Check the name and the network, or put the file in IREE_BENCHMARK_MIRROR."
        ) from error
    link_or_copy(Path(file).resolve(), output / "file")


if __name__ == "__main__":
    serve(download_from_hub)
