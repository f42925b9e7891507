// Lays out the page.

function numberColumn(title, value, format = countText) {
  return { title, value, class: "number", show: (row) => format(value(row)) };
}

function contextName(context) {
  return `${report.processes[context.process].name}, context ${context.number} on ${context.device}`;
}

function launchesBlock(context) {
  if (context.launchRows.length === 0) return [];
  const share = (row) => (row.limit > 0 ? row.value / row.limit : 0);
  const nearness = (row) =>
    row.limit > 0 && [
      element("strong", { class: share(row) > 1 ? "over" : "" }, percentText(share(row))),
      element("span", { class: "meter", style: `--share:${100 * share(row)}%` }),
      element("div", { class: "aside" }, `${row.limitName}: ${countText(row.value)} of ${countText(row.limit)}`),
    ];
  // A framework's kernels often differ only in their template arguments.
  const name = ({ kernel, fullName }) =>
    kernel === fullName ? report.strings[kernel] : disclosure(report.strings[kernel], () => report.strings[fullName]);
  const columns = [
    { title: "Kernel", class: "code", value: (row) => report.strings[row.fullName], show: name },
    { title: "Configuration", class: "code shape", value: (row) => report.strings[row.shape] },
    numberColumn("Launches", (row) => row.launches),
    numberColumn("Refused", (row) => row.refused),
    { title: "Nearest limit", class: "number", value: share, show: nearness },
    { title: "First launched at", class: "code", value: (row) => report.strings[row.site] },
  ];
  const more = `${countText(context.moreKernels)} kernels and ${countText(context.moreConfigurations)} configurations`;
  return [
    element("h3", {}, "Kernels"),
    sortableTable(`Kernels of ${contextName(context)}`, columns, context.launchRows),
    context.moreKernels + context.moreConfigurations > 0 && aside(`The least used are left out: ${more}.`),
  ];
}

// Only a process that has not exited has any.
function activityBlock({ activity }) {
  if (!activity?.lines.length) return [];
  const lines = activity.lines.map((line) => element("li", {}, line));
  return [
    element("h3", {}, activity.isRunning ? "What is running" : "What was running at the end"),
    element("ul", { class: "activity code" }, lines),
  ];
}

function contextSection(context) {
  const process = report.processes[context.process];
  const figure = (name, value) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return element(
    "section",
    { class: "context" },
    element("h2", {}, contextName(context)),
    aside([element("code", {}, process.command), ` ${process.ending}`]),
    element(
      "dl",
      {},
      figure("Peak live", sizeText(context.peak)),
      context.tensors && figure(`Peak in ${context.tensors.name}`, sizeText(context.tensors.peak)),
      figure("Peak backing", sizeText(context.peakBacking)),
      figure("Capacity", sizeText(context.capacity)),
      figure("Live at the end", sizeText(context.live)),
      figure("Allocations", countText(context.allocations)),
      figure("Launches", countText(context.launches)),
    ),
    activityBlock(context),
    timelineBlock(context),
    tensorsBlock(context),
    context.blockMaps.flatMap(blockMapBlock),
    flameBlock(context.tensors ? "Who took the peak from the driver" : "Who held the peak", context),
    launchesBlock(context),
  );
}

function overviewSection() {
  const columns = [
    { title: "Context", value: contextName },
    { title: "Command", class: "code", value: (row) => report.processes[row.process].command },
    numberColumn("Peak", (row) => row.peak, sizeText),
    numberColumn("Live at the end", (row) => row.live, sizeText),
    numberColumn("Allocations", (row) => row.allocations),
    numberColumn("Launches", (row) => row.launches),
  ];
  return element(
    "section",
    { id: "contexts" },
    element("h2", {}, "Contexts"),
    sortableTable("Contexts", columns, report.contexts),
    report.moreContexts > 0 && aside(`${countText(report.moreContexts)} more are in the JSON report.`),
    report.contexts.some((context) => !context.timeline) &&
      aside("Those with findings and the fullest are drawn below. To draw another, render its journal alone."),
  );
}

const drawAll = () => drawings.forEach((draw) => draw());
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function useTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  themeButton.setAttribute("aria-pressed", dark);
  drawAll();
}

const themeButton = element(
  "button",
  { type: "button", class: "action", onclick: () => useTheme(document.documentElement.dataset.theme !== "dark") },
  "Dark theme",
);

document.title = `cudawatch: ${report.tally}`;
document.body.append(
  element(
    "header",
    {},
    element("h1", {}, document.title),
    themeButton,
    element(
      "p",
      { class: report.passed ? "passed" : "violation" },
      `${report.verdict[0].toUpperCase()}${report.verdict.slice(1)}.`,
    ),
  ),
  element(
    "main",
    {},
    report.remarks.map(aside),
    findingsSection(),
    report.contexts.length > 1 && overviewSection(),
    report.contexts.filter((context) => context.timeline).map(contextSection),
  ),
  element("footer", {}, aside([`cudawatch ${report.version}`, report.started && `, run started ${report.started}`])),
);

useTheme(prefersDark.matches);
prefersDark.addEventListener("change", () => useTheme(prefersDark.matches));
let drawnWidth = document.body.clientWidth;
new ResizeObserver(() => {
  if (drawnWidth === document.body.clientWidth) return;
  drawnWidth = document.body.clientWidth;
  requestAnimationFrame(drawAll);
}).observe(document.body);
