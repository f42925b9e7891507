// Where a context's memory was: the driver's blocks, and who held the peak.

function blockText([bytes, live, blocks, site]) {
  const what = blocks > 1 ? `${countText(blocks)} blocks, ${sizeText(bytes)}` : `A block of ${sizeText(bytes)}`;
  const holder = report.strings[site] && `; the largest allocation is from ${report.strings[site]}`;
  return `${what}: ${sizeText(live)} live (${percentText(live / bytes)})${holder}`;
}

function blockMapBlock(map) {
  if (map.cells.length === 0) return [];
  const sum = (column) => map.cells.reduce((total, cell) => total + cell[column], 0);
  const [backing, live] = [sum(0), sum(1)];
  // Widths follow sizes, and the whole fills a few rows.
  const pixelsPerByte = Math.min(12 * 900, 600 + 16 * map.cells.length) / backing;
  const readout = element("p", { class: "readout", "aria-live": "polite" }, "Point at a block, or use the arrow keys.");

  function visit(index) {
    holder.querySelector(".chosen")?.classList.remove("chosen");
    holder.children[index].classList.add("chosen");
    readout.textContent = blockText(map.cells[index]);
  }
  const cells = map.cells.map(([bytes, used], index) => {
    const style = `width:${Math.max(6, bytes * pixelsPerByte)}px;--live-share:${(100 * used) / bytes}%`;
    return element("span", { style, onmouseenter: () => visit(index) });
  });
  const label = `Blocks at ${map.moment}`;
  const holder = element("div", { class: "blocks", tabindex: 0, role: "group", "aria-label": label }, cells);
  const rowLength = () => cells.filter((cell) => cell.offsetTop === cells[0].offsetTop).length;
  onArrowKeys(holder, () => cells.length, visit, rowLength);

  const key = [swatch("var(--live)"), `${sizeText(live)} live `, swatch("var(--waste)")];
  const empty = `${sizeText(backing - live)} taken but empty (${percentText(1 - live / backing)})`;
  return [
    element("h3", {}, label),
    aside([...key, `${empty}. A block returns to the device only when it is wholly empty.`]),
    holder,
    readout,
  ];
}

function holderTree({ peak, holders }) {
  const root = { name: `all ${sizeText(peak)}`, value: 0, children: [] };
  for (const holder of holders) {
    let node = root;
    root.value += holder.bytes;
    for (const id of holder.path) {
      let child = node.children.find((candidate) => candidate.id === id);
      if (!child) node.children.push((child = { id, name: report.strings[id] || "?", value: 0, children: [] }));
      child.value += holder.bytes;
      child.owner = [undefined, holder.owner].includes(child.owner) ? holder.owner : "the program";
      node = child;
    }
  }
  if (peak > root.value) {
    root.children.push({ name: "smaller call sites", value: peak - root.value, children: [] });
    root.value = peak;
  }
  return root;
}

// A framework's own frame keeps its colour even if part of what it holds is another library's.
function frameColour({ name, owner }) {
  if (owners.includes(name)) return ownerColour(name);
  return owner ? ownerColour(owner) : "#c3c9d1";
}

// `held` has a `peak` and its `holders`.
function flameBlock(title, held) {
  if (held.peak === 0) return [];
  const label = `${title}. The arrow keys choose a frame, and Enter zooms to it.`;
  const holder = element("div", { class: "flame", tabindex: 0, role: "group", "aria-label": label });
  const readout = element(
    "p",
    { class: "readout", "aria-live": "polite" },
    "Click a frame, or use the arrows and Enter.",
  );
  const describe = ({ data }) => `${data.name}: ${sizeText(data.value)} (${percentText(data.value / held.peak)})`;

  drawings.push(() => {
    holder.replaceChildren();
    const chart = flamegraph()
      .width(holder.clientWidth)
      .cellHeight(22)
      .inverted(true)
      .minFrameSize(2)
      .transitionDuration(0)
      .sort((a, b) => b.data.value - a.data.value)
      .setLabelHandler(describe)
      .setColorMapper(({ data }) => frameColour(data))
      .onHover((node) => (readout.textContent = describe(node)));
    d3.select(holder).datum(holderTree(held)).call(chart);
  });

  const frames = () => holder.querySelectorAll("g");
  const chosen = () => holder.querySelector("[data-chosen]");
  function visit(index) {
    chosen()?.removeAttribute("data-chosen");
    frames()[index].setAttribute("data-chosen", "");
    readout.textContent = describe(d3.select(frames()[index]).datum());
  }
  onArrowKeys(holder, () => frames().length, visit);
  holder.addEventListener("keydown", (event) => {
    if (event.key === "Enter") chosen()?.dispatchEvent(new MouseEvent("click"));
  });
  return [element("h3", {}, title), readout, holder];
}
