// Makes every Copy button work, also one that is added later.

// navigator.clipboard is missing where a CI server shows the page over plain HTTP.
addEventListener("click", ({ target: button }) => {
  if (!button.matches(".copy button")) return;
  getSelection().selectAllChildren(button.previousElementSibling);
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  button.onblur = () => (button.textContent = "Copy");
});
