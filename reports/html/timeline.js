// A context's memory over time, stacked by library, with lines for its tensors and its capacity, and the findings.

// The tensors' line runs over the palette's colours, which are light in both themes.
const tensorColour = "#1c2128";
const lineOver = (colour) => `linear-gradient(${colour} 40%, ${tensorColour} 40% 60%, ${colour} 60%)`;

// What a column that was sampled at `times` held at each of `moments`.
function resampled(times, column, moments) {
  let next = 0;
  return moments.map((moment) => {
    let highest = -1;
    // Of the samples in one microsecond the highest stands, so that no peak is lost.
    for (; times[next] <= moment; next++) highest = Math.max(highest, column[next]);
    return highest >= 0 ? highest : (column[next - 1] ?? 0);
  });
}

// The driver's memory and the tensors are sampled apart, and a chart has one time axis.
function onOneAxis({ timeline, tensors }) {
  if (!tensors) return timeline;
  const seconds = [...new Set([...timeline.seconds, ...tensors.seconds])].sort((a, b) => a - b);
  const spread = (column) => resampled(timeline.seconds, column, seconds);
  return {
    seconds,
    backing: spread(timeline.backing),
    owners: timeline.owners.map(({ name, bytes }) => ({ name, bytes: spread(bytes) })),
    tensors: resampled(tensors.seconds, tensors.bytes, seconds),
  };
}

// uPlot has no stacking of its own: running totals are drawn from the top down, each over the one before.
function stackedColumns(timeline, end) {
  const held = (column) => [0, ...column, column.at(-1)];
  let total = timeline.seconds.map(() => 0);
  const layers = timeline.owners.map((owner) => {
    total = total.map((sum, i) => sum + owner.bytes[i]);
    return { name: owner.name, own: held(owner.bytes), top: held(total), colour: ownerColour(owner.name) };
  });
  const waste = timeline.backing.map((bytes, i) => Math.max(0, bytes - total[i]));
  const top = held(total.map((sum, i) => sum + waste[i]));
  layers.push({ name: "taken but empty", own: held(waste), top, colour: cssValue("--waste") });
  const tensors = timeline.tensors && held(timeline.tensors);
  return { seconds: [0, ...timeline.seconds, end], layers: layers.reverse(), tensors };
}

function drawCapacity(plot, capacity) {
  const { ctx, bbox } = plot;
  const y = plot.valToPos(capacity, "y", true);
  if (y < bbox.top) return;
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = cssValue("--text");
  ctx.lineWidth = devicePixelRatio;
  ctx.setLineDash([6 * devicePixelRatio, 4 * devicePixelRatio]);
  ctx.beginPath();
  ctx.moveTo(bbox.left, y);
  ctx.lineTo(bbox.left + bbox.width, y);
  ctx.stroke();
  ctx.textAlign = "left";
  ctx.textBaseline = "bottom";
  ctx.fillText(`capacity ${sizeText(capacity)}`, bbox.left + 6 * devicePixelRatio, y - 2 * devicePixelRatio);
  ctx.restore();
}

// Links rather than paint, so that the keyboard reaches them. Those that would overlap are stacked.
function placeMarks(plot, marks) {
  for (const old of plot.over.querySelectorAll(".mark")) old.remove();
  const width = plot.over.clientWidth;
  let previous = -Infinity;
  let row = 0;
  for (const mark of marks) {
    const left = plot.valToPos(mark.seconds, "x");
    if (left < 0 || left > width + 1) continue;
    row = left - previous < 26 ? (row + 1) % 8 : 0;
    previous = left;
    const finding = report.findings[mark.finding];
    const title = `${mark.finding + 1}. ${finding.rule} at ${secondsText(mark.seconds)}: ${finding.message}`;
    const link = element(
      "a",
      { href: `#finding-${mark.finding + 1}`, title, "aria-label": title, style: `top:${26 * row - 24}px` },
      String(mark.finding + 1),
    );
    plot.over.append(element("div", { class: `mark ${finding.severity}`, style: `left:${left}px` }, link));
  }
}

function byteSplits(plot, axis, min, max) {
  const step = 2 ** Math.ceil(Math.log2(Math.max(max / 6, 1)));
  return Array.from({ length: Math.floor(max / step) + 1 }, (_, i) => i * step);
}

function plotMemory(holder, context, wholeDevice) {
  const timeline = onOneAxis(context);
  const end = Math.max(report.processes[context.process].seconds, timeline.seconds.at(-1), 1e-6);
  const { seconds, layers, tensors } = stackedColumns(timeline, end);
  const lines = tensors ? [tensors] : [];
  // What is found in the last state, such as a leak, may carry no time.
  const marks = context.marks.map((mark) => ({ ...mark, seconds: Math.min(mark.seconds || end, end) }));
  marks.sort((a, b) => a.seconds - b.seconds);
  const highest = Math.max(...layers[0].top, ...lines.flat(), wholeDevice ? context.capacity : 1);
  // With no cursor, the legend describes the fullest moment.
  const level = tensors ?? layers[0].top;
  const fullest = level.indexOf(Math.max(...level));
  const axis = { stroke: cssValue("--muted"), grid: { stroke: cssValue("--grid"), width: 1 }, ticks: { show: false } };
  const lowest = layers.at(-1).colour;
  const markerEdge = (plot, i) => layers[i - 1]?.colour ?? lowest;
  const options = {
    width: holder.clientWidth,
    height: 300,
    padding: [28, 20, 0, 0],
    scales: { x: { time: false }, y: { range: [0, 1.1 * highest] } },
    cursor: { y: false, points: { show: false } },
    legend: { markers: { fill: (plot, i) => layers[i - 1]?.colour ?? lineOver(lowest), stroke: markerEdge } },
    axes: [
      { ...axis, space: 80, values: (plot, splits) => splits.map(secondsText) },
      { ...axis, size: 76, splits: byteSplits, values: (plot, splits) => splits.map(sizeText) },
    ],
    series: [
      { label: "time", value: (plot, value, series, i) => secondsText(seconds[i ?? fullest]) },
      ...layers.map((layer) => ({
        label: layer.name,
        fill: layer.colour,
        stroke: layer.colour,
        width: 0,
        points: { show: false },
        paths: uPlot.paths.stepped({ align: 1 }),
        value: (plot, value, series, i) => sizeText(layer.own[i ?? fullest]),
      })),
      ...lines.map((line) => ({
        label: `in ${context.tensors.name}`,
        stroke: tensorColour,
        width: 1.5,
        points: { show: false },
        paths: uPlot.paths.stepped({ align: 1 }),
        value: (plot, value, series, i) => sizeText(line[i ?? fullest]),
      })),
    ],
    hooks: { draw: [(plot) => drawCapacity(plot, context.capacity), (plot) => placeMarks(plot, marks)] },
  };
  return new uPlot(options, [seconds, ...layers.map((layer) => layer.top), ...lines], holder);
}

function timelineBlock(context) {
  if (context.timeline.seconds.length === 0) return [];
  const label = `Memory over time, peaking at ${sizeText(context.peak)}. The arrow keys move through it.`;
  const holder = element("div", { class: "timeline", tabindex: 0, role: "group", "aria-label": label });
  // On a mostly empty device the capacity line would flatten the chart.
  const wholeDevice = element("input", { type: "checkbox", onchange: draw });
  wholeDevice.checked = context.peakBacking >= context.capacity / 8;
  let plot = null;

  function draw() {
    plot?.destroy();
    plot = plotMemory(holder, context, wholeDevice.checked);
  }
  drawings.push(draw);
  const visit = (i) => plot.setCursor({ left: plot.valToPos(plot.data[0][i], "x"), top: 1 });
  onArrowKeys(holder, () => plot.data[0].length, visit);

  return [
    element("h3", {}, "Memory over time"),
    element("label", { class: "aside" }, wholeDevice, ` Scale to the capacity of ${sizeText(context.capacity)}`),
    holder,
  ];
}
