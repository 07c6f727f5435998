// Draws one run as an icicle over time, to zoom and move about in. Times are ticks since the run's start.

const ROW = 26;
const AXIS = 22;
const MOST_ROWS = 300;
// Operators share kinds: a type, a hue and whether it only hands work on. The last hue is hatching.
const HUES = 7;
const IDLE = ["", HUES];

// The run's bars by row: first what is outside operators, then each lane from its outermost events down.
function rowsOf(run, { names, kindOf, kinds }) {
  const rows = [[], ...run.depths.map(() => [])];
  let start = 0;
  let busyUntil = 0;
  const idleUntil = (end) =>
    end > busyUntil && rows[0].push({ name: "outside operators", kind: IDLE, start: busyUntil, end });
  for (let at = 0; at < run.events.length; at += 4) {
    const name = names[run.events[at]];
    const kind = kinds[kindOf[run.events[at]]];
    const length = run.events[at + 3];
    start += run.events[at + 2];
    rows[run.events[at + 1] + 1].push({ name, kind, start, end: start + length });
    if (!kind[2]) {
      idleUntil(Math.min(start, run.length));
      busyUntil = Math.max(busyUntil, start + length);
    }
  }
  idleUntil(run.length);
  return rows.slice(0, MOST_ROWS);
}

function startTimeline(figure, { unit, tick, operators, runs, first }, otherRuns) {
  const [canvas, select, readout] = ["canvas", "select", "output"].map((name) => figure.querySelector(name));
  const pen = canvas.getContext("2d");
  const formats = {};
  let run, rows, whole, from, to, drag, drawnWidth;

  function scaleFor(ticks) {
    const units = [["s", 1e9], ["ms", 1e6], ["us", 1e3]];
    return unit === "ticks" ? ["ticks", 1] : (units.find(([, size]) => ticks * tick >= size) ?? ["ns", 1]);
  }
  function timeText(ticks, [name, size] = scaleFor(ticks), [least, most] = [3, 3]) {
    const significant = { minimumSignificantDigits: least, maximumSignificantDigits: most };
    const digits = size === 1 ? { maximumFractionDigits: 1 } : significant;
    const format = (formats[[size, least, most]] ??= new Intl.NumberFormat("en", digits));
    return `${format.format((ticks * tick) / size)} ${name}`;
  }
  const shareText = (ticks) => `${((100 * ticks) / (run.length || 1)).toFixed(1)}%`;

  function describe(bar) {
    if (bar) {
      const [name, type] = [bar.name, bar.kind[0]];
      const length = bar.end - bar.start;
      const title = type ? `${name} (${type})` : name;
      readout.value = `${title}: ${timeText(length)}, ${shareText(length)} of this run.`;
    } else {
      const idle = rows[0].reduce((sum, gap) => sum + gap.end - gap.start, 0);
      const deep = run.depths.length >= MOST_ROWS ? ` Only its first ${MOST_ROWS} rows are drawn.` : "";
      readout.value = `This run took ${timeText(run.length)}, ${shareText(idle)} of it outside operators.${deep}`;
    }
  }

  function hatching(colour) {
    const tile = new OffscreenCanvas(5, 5);
    const tilePen = tile.getContext("2d");
    tilePen.fillStyle = colour;
    for (let step = 0; step < 5; step++) tilePen.fillRect(step, 4 - step, 1, 1);
    return pen.createPattern(tile, "repeat");
  }

  function drawAxis(width, height, colour) {
    const [name, size] = scaleFor(to);
    const rough = (((to - from) * tick) / size) * (110 / width);
    const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
    for (let n = Math.ceil((from * tick) / size / step); (n * step * size) / tick < to; n++) {
      const ticks = (n * step * size) / tick + 0;
      const [x, label] = [(width * (ticks - from)) / (to - from), timeText(ticks, [name, size], [1, 12])];
      pen.fillStyle = colour("rule");
      pen.fillRect(x, 0, 1, height);
      pen.fillStyle = colour("faint");
      if (x + 4 + pen.measureText(label).width < width) pen.fillText(label, x + 4, AXIS / 2);
    }
  }

  // Bars under a pixel wide are drawn together: in the hue of the longest, and as dark as the pixel is busy.
  function drawBars(bars, y, width, fills, ink) {
    const pixels = [];
    for (const { name, kind, start, end } of bars) {
      if (end < from || start > to) continue;
      const x = Math.max(0, (width * (start - from)) / (to - from));
      const room = Math.min(width, (width * (end - from)) / (to - from)) - x;
      const hue = kind[1];
      if (room < 1) {
        const pixel = (pixels[Math.floor(x)] ??= { busy: 0, longest: 0, hue });
        pixel.busy += room;
        if (room > pixel.longest) {
          pixel.longest = room;
          pixel.hue = hue;
        }
        continue;
      }
      pen.fillStyle = fills[hue];
      pen.fillRect(x, y, room > 4 && kind !== IDLE ? room - 1 : room, ROW - 2);
      pen.fillStyle = ink;
      if (room > 30 && kind !== IDLE) pen.fillText(fitted(name, room - 9), x + 4, y + ROW / 2 - 1);
    }
    pixels.forEach(({ busy, hue }, x) => {
      Object.assign(pen, { globalAlpha: Math.min(1, 0.2 + busy), fillStyle: fills[hue] });
      pen.fillRect(x, y, 1, ROW - 2);
    });
    pen.globalAlpha = 1;
  }

  function draw() {
    const style = getComputedStyle(figure);
    const colour = (name) => style.getPropertyValue(`--${name}`);
    const [width, height] = [canvas.clientWidth, AXIS + ROW * rows.length];
    if (!width) return;
    drawnWidth = width;
    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: `12px ${style.fontFamily}`, textBaseline: "middle" });
    drawAxis(width, height, colour);
    const fills = [...Array(HUES).keys()].map((hue) => colour(`hue${hue}`)).concat(hatching(colour("faint")));
    rows.forEach((bars, row) => {
      const y = AXIS + ROW * row;
      // A line parts one thread or stream from the next.
      pen.fillStyle = colour("faint");
      if (row > 1 && run.depths[row - 1] === 0) pen.fillRect(0, y - 1.5, width, 1);
      drawBars(bars, y, width, fills, colour("ink"));
    });
    Object.assign(canvas.dataset, { from, to });
  }

  // Paths differ at their ends, and other names tell most at their starts.
  function fitted(name, room) {
    const fits = (text) => pen.measureText(text).width <= room;
    if (fits(name)) return name;
    const isPath = /^[^ <(]*[/.]/.test(name);
    const cut = (count) => (isPath ? `…${name.slice(-count)}` : `${name.slice(0, count)}…`);
    let count = Math.min(name.length, Math.ceil(room / 4));
    while (count > 2 && !fits(cut(count))) count--;
    return count > 2 ? cut(count) : "";
  }

  function view(start, end) {
    const span = Math.min(Math.max(end - start, 4, (whole[1] - whole[0]) / 1e9), whole[1] - whole[0]);
    from = Math.max(whole[0], Math.min(start, whole[1] - span));
    to = from + span;
    draw();
  }
  const zoom = (factor, at = (from + to) / 2) => view(at - (at - from) * factor, at + (to - at) * factor);
  const move = (share) => view(from + share * (to - from), to + share * (to - from));
  const timeAt = (event) => from + ((to - from) * event.offsetX) / canvas.clientWidth;

  function barAt(event) {
    const [time, slack] = [timeAt(event), (to - from) / canvas.clientWidth];
    const bars = rows[Math.floor((event.offsetY - AXIS) / ROW)] ?? [];
    const within = (margin) => bars.find(({ start, end }) => start - margin <= time && time <= end + margin);
    return within(0) ?? within(2 * slack);
  }

  function choose(number, others = []) {
    run = { ...runs[number], ...others[number] };
    rows = rowsOf(run, operators);
    const used = rows.filter((bars) => bars.length);
    const [starts, ends] = [used.map((bars) => bars[0].start), used.map((bars) => bars.at(-1).end)];
    whole = [Math.min(0, ...starts), Math.max(run.length || 1, ...ends)];
    view(...whole);
    describe();
  }

  canvas.onpointerdown = (event) => {
    drag = { x: event.offsetX, moved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!drag) return describe(barAt(event));
    if (!drag.moved && Math.abs(event.offsetX - drag.x) < 4) return;
    move((drag.x - event.offsetX) / canvas.clientWidth);
    drag = { x: event.offsetX, moved: true };
  };
  canvas.onpointerup = (event) => {
    const bar = drag && !drag.moved && barAt(event);
    drag = undefined;
    if (!bar) return;
    const margin = (bar.end - bar.start) / 10;
    view(bar.start - margin, bar.end + margin);
    describe(bar);
  };
  canvas.onpointercancel = () => (drag = undefined);
  canvas.onpointerleave = (event) => event.pointerType === "mouse" && describe();
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 100), timeAt(event));
  };
  const actions = { in: () => zoom(0.5), out: () => zoom(2), all: () => view(...whole) };
  const keys = { "+": actions.in, "-": actions.out, 0: actions.all };
  Object.assign(keys, { ArrowLeft: () => move(-0.2), ArrowRight: () => move(0.2) });
  canvas.onkeydown = (event) => !event.ctrlKey && !event.metaKey && keys[event.key]?.();
  for (const button of figure.querySelectorAll("button")) button.onclick = actions[button.name];

  for (const { name, length } of runs) select.append(new Option(`${name}: ${timeText(length)}`));
  select.selectedIndex = first;
  select.onchange = async () => {
    const others = await otherRuns();
    choose(select.selectedIndex, others);
  };
  figure.querySelector(".controls").hidden = false;
  choose(first);
  new ResizeObserver(() => canvas.clientWidth !== drawnWidth && draw()).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
}
