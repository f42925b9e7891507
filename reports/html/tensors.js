// Who held the peak of what is inside a context's pools.

function tensorTable(context) {
  const { tensors } = context;
  const words = (title, key) => ({ title, class: "code", value: (row) => report.strings[row[key]] });
  const share = (row) => row.atPeak / tensors.peak;
  const meter = (row) => [
    percentText(share(row)),
    element("span", { class: "meter", style: `--share:${100 * share(row)}%` }),
  ];
  const known = [words("By", "op"), words("In layer", "layer")].filter((column) => tensors.rows.some(column.value));
  const columns = [
    words("Line", "line"),
    ...known,
    numberColumn("At the peak", (row) => row.atPeak, sizeText),
    { title: "Share", class: "number", value: share, show: meter },
    numberColumn("At the end", (row) => row.live, sizeText),
    numberColumn("Made", (row) => row.count),
  ];
  return sortableTable(`Lines that made the ${tensors.name} of ${contextName(context)}`, columns, tensors.rows);
}

function tensorsBlock(context) {
  const { tensors } = context;
  if (!tensors?.peak) return [];
  return element(
    "div",
    { class: "tensors" },
    flameBlock(`Who held the ${tensors.name}' peak`, tensors),
    tensorTable(context),
    tensors.moreSites > 0 && aside(`The smallest are left out: ${countText(tensors.moreSites)} call sites.`),
  );
}
