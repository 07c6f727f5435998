// Starts the page's tables and timelines. It is readable without any of this.

function unpacked(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const started = Object.entries({ table: startTable, timeline: startTimeline }).flatMap(([name, start]) =>
  [...document.querySelectorAll(`[data-${name}]`)].map(async (figure) =>
    start(figure, await unpacked(figure.dataset[name])),
  ),
);

// In a notebook, the frame grows with the report.
if (frameElement?.srcdoc) {
  const fit = () => (frameElement.style.height = `${Math.ceil(document.body.offsetHeight) + 1}px`);
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(document.body);
  frameElement.parentElement.querySelector(":scope > p.truetick-answer")?.remove();
}

await Promise.all(started);
document.body.dataset.ready = "";
