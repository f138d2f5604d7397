"use strict";
// Text from the model only ever enters the page as text nodes.

const TEXTS = ["name", "op", "place", "inputs", "outputs", "reasons", "origins",
  "macsText", "bytesText", "peakText", "liveText"];
const NUMBERS = ["block", "macs", "bytes", "peak"];
const PAGE = 100;
const count = (number) => number.toLocaleString("en-US");
const all = (root, selector) => [...root.querySelectorAll(selector)];

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function link(text, data) {
  const button = make("button", "link", text);
  Object.assign(button.dataset, data);
  return button;
}

function readData(section) {
  const data = JSON.parse(section.querySelector("script").textContent);
  data.nodes = data.nodes.map((row, index) => {
    const node = { index };
    TEXTS.forEach((key, at) => (node[key] = data.words[row[at]]));
    NUMBERS.forEach((key, at) => (node[key] = row[TEXTS.length + at]));
    return node;
  });
  return data;
}

function nodeTable(root, data) {
  const [search, place, op, scopeButton, status, body, more] =
    ["input", "[name=place]", "[name=op]", ".scope", ".count", "tbody", ".more"]
      .map((selector) => root.querySelector(selector));
  let scope = null, order = { key: "index", sign: 1 }, matches = [];
  root.classList.toggle("no-peaks", data.nodes.every((node) => node.peak === null));

  const row = (node) => make("tr", "",
    make("td", "number quiet", node.index),
    make("td", "name", node.name, node.origins ? make("div", "quiet", `from ${node.origins}`) : ""),
    make("td", "", node.op),
    make("td", "", make("span", `place ${node.place}`, data.places[node.place]),
      make("div", "", link(data.blocks[node.block][0], { block: node.block }))),
    make("td", "shapes", make("div", "quiet", node.inputs), `→ ${node.outputs}`),
    make("td", "number", node.macsText),
    make("td", "number", node.bytesText),
    make("td", "number peak", node.peakText),
    make("td", "reasons", node.reasons));

  function showMore() {
    const shown = body.rows.length;
    body.append(...matches.slice(shown, shown + Math.max(PAGE, Math.min(shown, 10 * PAGE))).map(row));
    more.hidden = body.rows.length === matches.length;
    status.textContent = `${count(matches.length)} of ${count(data.nodes.length)} nodes` +
      (more.hidden ? "" : `, first ${count(body.rows.length)} shown`);
  }

  function update() {
    const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const text = (node) => node.text ??= [node.name, node.op, node.inputs, node.outputs,
      node.reasons, node.origins].join(" ").toLowerCase();
    const collator = new Intl.Collator("en", { numeric: true });
    const compare = (a, b) =>
      typeof a === "string" ? collator.compare(a, b) : (a ?? -1) - (b ?? -1);
    matches = (scope ?? data.nodes)
      .filter((node) => (!place.value || node.place === place.value) &&
        (!op.value || node.op === op.value) && terms.every((term) => text(node).includes(term)))
      .sort((a, b) => order.sign * compare(a[order.key], b[order.key]) || a.index - b.index);
    for (const button of all(root, "[data-sort]")) {
      const direction = order.sign > 0 ? "ascending" : "descending";
      button.parentNode.ariaSort = button.dataset.sort === order.key ? direction : null;
    }
    scopeButton.hidden = !scope;
    body.replaceChildren();
    showMore();
  }

  function only(nodes, label) {
    scope = nodes;
    search.value = place.value = op.value = "";
    scopeButton.textContent = `Only ${label} ✕`;
    update();
    root.scrollIntoView({ block: "start" });
    (nodes ? scopeButton : search).focus({ preventScroll: true });
  }

  for (const control of [search, place, op]) control.addEventListener("input", update);
  more.addEventListener("click", showMore);
  scopeButton.addEventListener("click", () => only(null, ""));
  for (const button of all(root, "[data-sort]")) {
    button.addEventListener("click", () => {
      const key = button.dataset.sort;
      const largestFirst = NUMBERS.includes(key) || key === "reasons";
      order = { key, sign: key === order.key ? -order.sign : largestFirst ? -1 : 1 };
      update();
    });
  }
  update();
  return { only };
}

function blockMap(root, data) {
  const boxes = all(root, "g.block"), panel = root.querySelector(".opened");
  const canvas = root.querySelector(".canvas");
  const nodesOf = (block) => data.nodes.filter((node) => node.block === block);
  let current = 0, marked = new Set();

  function crossings(block) {
    const own = data.crossings.filter(([source, target]) => [source, target].includes(block));
    if (!own.length) return "";
    own.sort((a, b) => a[1] - b[1] || a[0] - b[0]);
    const items = own.map(([source, target, bytes, tensors]) => {
      const other = source === block ? target : source;
      return make("li", "", make("b", "", bytes), source === block ? " out to " : " in from ",
        link(data.blocks[other][0], { block: other }), make("div", "quiet", tensors));
    });
    const heading = make("summary", "", `Crossings (${count(own.length)})`);
    const details = make("details", "", heading, make("ul", "", ...items));
    details.open = own.length <= 5 && !marked.size;
    return details;
  }

  const item = (node) => make("li", marked.has(node) ? "marked" : "",
    make("b", "", node.op), " ", link(node.name, { node: node.index }),
    node.reasons ? make("div", "reasons quiet", node.reasons) : "");

  function open(block) {
    boxes[current].setAttribute("tabindex", -1);
    boxes[current].setAttribute("aria-pressed", false);
    boxes[(current = block)].setAttribute("tabindex", 0);
    boxes[block].setAttribute("aria-pressed", true);
    for (const part of all(root, ".lit")) part.classList.remove("lit");
    for (const part of all(root, `[data-ends~="${block}"]`)) part.classList.add("lit");
    const [title, figures, notes] = data.blocks[block];
    const nodes = nodesOf(block).sort((a, b) => marked.has(b) - marked.has(a));
    panel.replaceChildren(
      make("h3", "", title),
      make("p", "quiet", figures && `${figures}. ${notes}`),
      crossings(block),
      ...(nodes.length ? [
        make("h4", "", "Nodes ", link(`list all ${count(nodes.length)} in the table`, { list: block })),
        make("ul", "", ...nodes.slice(0, PAGE).map(item))] : []));
    panel.scrollTop = 0;
  }

  function reveal(block) {
    open(block);
    const box = boxes[block].getBoundingClientRect(), view = canvas.getBoundingClientRect();
    if (box.top < view.top || box.bottom > view.bottom) {
      canvas.scrollTop += box.top - view.top - view.height / 2;
    }
    root.scrollIntoView({ block: "nearest" });
    boxes[block].focus({ preventScroll: true });
  }

  function mark(nodes) {
    marked = new Set(nodes);
    const blocks = new Set(nodes.map((node) => node.block));
    boxes.forEach((box, block) => box.classList.toggle("marked", blocks.has(block)));
    reveal(nodes[0].block);
  }

  for (const box of boxes) {
    box.setAttribute("role", "button");
    box.setAttribute("tabindex", -1);
  }
  canvas.addEventListener("keydown", (event) => {
    const last = boxes.length - 1;
    const next = { ArrowDown: current + 1, ArrowRight: current + 1, ArrowUp: current - 1,
      ArrowLeft: current - 1, Home: 0, End: last, Enter: current, " ": current }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    reveal(Math.min(Math.max(next, 0), last));
  });
  open(data.nodes[0].block);
  return { reveal, mark, nodesOf };
}

function plot(figure, data, select) {
  const columns = all(figure, ".column"), readout = figure.querySelector(".readout");
  const svg = figure.querySelector(".plot");
  const value = figure.classList.contains("memory") ? "liveText" : "peakText";
  let nearest = null;
  function point(event) {
    const { x } = new DOMPoint(event.clientX, 0).matrixTransform(svg.getScreenCTM().inverse());
    const distance = (column) => Math.abs(column.x.baseVal.value + column.width.baseVal.value / 2 - x);
    nearest?.classList.remove("lit");
    nearest = columns.reduce((best, column) => (distance(column) < distance(best) ? column : best));
    nearest.classList.add("lit");
    const node = data.nodes[nearest.dataset.node];
    readout.textContent = `${node[value]} at ${node.op} ${node.name}`;
    return node;
  }
  svg.addEventListener("pointermove", point);
  svg.addEventListener("click", (event) => select(point(event)));
}

function start(section) {
  if (section.dataset.started || !section.querySelector(".nodes")) return;
  section.dataset.started = true;
  const data = readData(section);
  const table = nodeTable(section.querySelector(".nodes"), data);
  const map = blockMap(section.querySelector(".map"), data);
  const select = (node) => table.only([node], `node ${node.index}`);
  for (const figure of all(section, "figure:not(.empty)")) plot(figure, data, select);
  section.addEventListener("click", (event) => {
    const { block, first, node, list, finding, show } =
      event.target.closest("button, g.block, .strip")?.dataset ?? {};
    if (block) map.reveal(+block);
    if (first) map.reveal(data.nodes[first].block);
    if (node) select(data.nodes[node]);
    if (list) table.only(map.nodesOf(+list), data.blocks[list][0]);
    if (finding) {
      const nodes = data.findings[finding].map((index) => data.nodes[index]);
      if (show === "map") map.mark(nodes);
      else table.only(nodes, "this finding's nodes");
    }
  });
}

// One result shows at a time: the one that holds the element that the address names.
const sections = all(document, ".result");
function showAddressed() {
  const addressed = document.getElementById(location.hash.slice(1));
  const active = addressed?.closest(".result") ?? addressed?.querySelector(".result") ?? sections[0];
  if (!active) return;
  for (const part of all(document, ".result, .model")) {
    part.classList.toggle("inactive", !part.contains(active));
  }
  for (const tab of all(document, ".tabs a")) {
    tab.ariaCurrent = tab.hash === `#${active.id}` ? "true" : null;
  }
  start(active);
  addressed?.scrollIntoView();
  addressed?.focus({ preventScroll: true });
}

document.documentElement.classList.add("js");
addEventListener("hashchange", showAddressed);
addEventListener("beforeprint", () => sections.forEach(start));
document.getElementById("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
});
showAddressed();
