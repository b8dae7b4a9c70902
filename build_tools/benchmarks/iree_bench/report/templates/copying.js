// Text for a shell, with a button that copies it.

function copyLine([purpose, text]) {
  const code = html("code", {}, text);
  const button = html("button", { type: "button", "aria-label": `Copy: ${purpose}`, "aria-live": "polite" }, "Copy");
  // navigator.clipboard is missing where a CI server shows the page over plain HTTP.
  button.onclick = () => {
    getSelection().selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  };
  button.onblur = () => (button.textContent = "Copy");
  return html("div", { class: "copy" }, html("span", {}, purpose), code, button);
}

const commandsPanel = (row, purpose, next = []) =>
  html("section", { class: "wide commands" }, [["Id", row.id], [purpose, row.command], ...next].map(copyLine));
