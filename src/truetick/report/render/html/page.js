// Starts the page's tables, timelines and flame graphs. It is readable without any of this.

const LONGEST_TO_UNPACK_AT_ONCE = 50_000;

function unpacked(text) {
  const bytes = Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// What the first view does not show. Where there is much of it, it is unpacked only once it is asked for.
async function later(text) {
  let data = text.length <= LONGEST_TO_UNPACK_AT_ONCE ? await unpacked(text) : undefined;
  return () => (data ??= unpacked(text));
}

document.querySelectorAll("[data-flame]").forEach(startFlame);

const started = [
  ...[...document.querySelectorAll("[data-table]")].map(async (figure) =>
    startTable(figure, Number(figure.dataset.count), await later(figure.dataset.table)),
  ),
  ...[...document.querySelectorAll("[data-timeline]")].map(async (figure) =>
    startTimeline(figure, await unpacked(figure.dataset.timeline), await later(figure.dataset.runs)),
  ),
];

// In a notebook, the frame grows with the report.
if (frameElement?.srcdoc) {
  const fit = () => (frameElement.style.height = `${Math.ceil(document.body.offsetHeight) + 1}px`);
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(document.body);
  frameElement.parentElement.querySelector(":scope > p.truetick-answer")?.remove();
}

await Promise.all(started);
document.body.dataset.ready = "";
