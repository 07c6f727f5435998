// Zooms a flame graph to the box that is clicked. The boxes themselves are plain HTML.

function startFlame(figure) {
  const output = figure.querySelector("output");
  const reset = figure.querySelector("button[name=all]");

  function zoomTo(box) {
    for (const each of figure.querySelectorAll(".zoomed")) each.classList.remove("zoomed");
    for (let each = box; each; each = each.parentElement.closest(".box")) each.classList.add("zoomed");
  }

  function describe(event) {
    const label = event.target.closest(".box > button");
    if (label) output.textContent = label.title;
    return label;
  }

  figure.addEventListener("pointerover", describe);
  figure.addEventListener("focusin", describe);
  figure.addEventListener("click", (event) => {
    const label = describe(event);
    if (label || event.target === reset) zoomTo(label?.parentElement);
  });
  figure.querySelector(".controls").hidden = false;
}
