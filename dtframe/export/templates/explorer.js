"use strict";
// Every name reaches the page as a text node, never as markup.

const ROW_HEIGHT = 28; // pixels, as in explorer.css
const INDENT_WIDTH = 18;
const OVERSCAN_ROWS = 100; // rendered above and below the viewport
const VALUE_BAR_COLOR = "#21918c";

const tree = JSON.parse(document.getElementById("data").textContent);
const viewport = document.getElementById("tree");
const rowContainer = document.getElementById("rows");
const detailsPanel = document.getElementById("details");
const searchInput = document.getElementById("search");
const numberFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const percentFormat = new Intl.NumberFormat("en", { style: "percent", maximumSignificantDigits: 3 });

const nodeCount = tree.childCounts.length;
const { parents, firstChildren, depths, leafCounts } = computeStructure();
const expandedNodes = new Set(tree.expandedNodes);
const rowElements = new Map(); // a cache, by node
let visibleNodes = []; // those whose ancestors are all expanded, in preorder
let selectedNode = 0;

// Nodes are in breadth-first order, so their child counts determine the tree.
function computeStructure() {
  const parents = new Int32Array(nodeCount);
  const firstChildren = new Int32Array(nodeCount);
  const depths = new Int32Array(nodeCount);
  const leafCounts = new Int32Array(nodeCount);
  let nextChild = 1;
  for (let node = 0; node < nodeCount; node++) {
    firstChildren[node] = nextChild;
    nextChild += tree.childCounts[node];
    parents.fill(node, firstChildren[node], nextChild);
    depths.fill(depths[node] + 1, firstChildren[node], nextChild);
  }
  for (let node = nodeCount - 1; node >= 0; node--) {
    if (isLeaf(node)) leafCounts[node] = 1;
    if (node > 0) leafCounts[parents[node]] += leafCounts[node];
  }
  return { parents, firstChildren, depths, leafCounts };
}

function isLeaf(node) {
  return tree.childCounts[node] === 0;
}

function listPreorder(isExpanded) {
  const nodes = [];
  const stack = [0];
  while (stack.length > 0) {
    const node = stack.pop();
    nodes.push(node);
    if (!isExpanded(node)) continue;
    for (let index = tree.childCounts[node] - 1; index >= 0; index--) {
      stack.push(firstChildren[node] + index);
    }
  }
  return nodes;
}

function getClassWeights(node) {
  const start = tree.classOffsets[node];
  const weights = tree.classWeights.slice(start, tree.classOffsets[node + 1]);
  const totalWeight = weights.reduce((sum, weight) => sum + weight, 0);
  return weights.map((weight, index) => ({
    classIndex: tree.classIndices[start + index],
    weight,
    fraction: weight / totalWeight,
  }));
}

function formatRowCount(count) {
  return `${numberFormat.format(count)} ${count === 1 ? "row" : "rows"}`;
}

function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function createBlock(className, style) {
  const element = createElement("span", className);
  Object.assign(element.style, style);
  return element;
}

function createSwatch(classIndex) {
  return createBlock("swatch", { background: tree.classColors[classIndex] });
}

// The list of nodes

function createBar(node) {
  if (!tree.classNames) {
    const width = `${4 + 96 * tree.scaledValues[node]}%`;
    return createElement("span", "bar", createBlock("", { background: VALUE_BAR_COLOR, width }));
  }
  const segments = getClassWeights(node).map(({ classIndex, fraction }) =>
    createBlock("", { background: tree.classColors[classIndex], width: `${100 * fraction}%` }),
  );
  return createElement("span", "bar", ...segments);
}

function createToggle(node) {
  if (isLeaf(node)) return createElement("span", "toggle muted", "•");
  const isExpanded = expandedNodes.has(node);
  const button = createElement("button", "toggle", isExpanded ? "−" : "+");
  button.ariaLabel = isExpanded ? "Collapse" : "Expand";
  button.tabIndex = -1;
  return button;
}

function createRow(node) {
  const label = createElement("span", "label", tree.conditions[node]);
  const rowCount = createElement("span", "row-count muted", formatRowCount(tree.rowCounts[node]));
  const percent = (100 * tree.rowCounts[node]) / tree.rowCounts[0];
  rowCount.style.background = `linear-gradient(270deg, #c3cbd566 ${percent}%, #0000 ${percent}%)`;
  const row = createElement(
    "div",
    isLeaf(node) ? "node leaf" : "node",
    createBlock("indent", { width: `${INDENT_WIDTH * depths[node]}px` }),
    createToggle(node),
    label,
    createElement("span", "prediction", tree.predictions[node]),
    createElement("span", "confidence muted", tree.confidences[node]),
    createBar(node),
    rowCount,
  );
  row.id = `node-${node}`;
  row.role = "treeitem";
  row.title = tree.conditions[node];
  row.ariaLevel = depths[node] + 1;
  row.ariaSelected = node === selectedNode;
  row.dataset.node = node;
  if (!isLeaf(node)) {
    row.ariaExpanded = expandedNodes.has(node);
    if (!expandedNodes.has(node)) {
      label.append(createElement("span", "muted", `${numberFormat.format(leafCounts[node])} leaves`));
    }
  }
  return row;
}

function getRow(node) {
  if (!rowElements.has(node)) rowElements.set(node, createRow(node));
  return rowElements.get(node);
}

// Only the rows near the viewport are in the document, so a tree of any size expands at once.
function renderViewport() {
  const firstBlock = Math.floor(viewport.scrollTop / ROW_HEIGHT / OVERSCAN_ROWS) - 1;
  const start = Math.max(0, firstBlock * OVERSCAN_ROWS);
  const stop = start + 3 * OVERSCAN_ROWS + viewport.clientHeight / ROW_HEIGHT;
  const rows = visibleNodes.slice(start, stop).map(getRow);
  const renderedRows = rowContainer.children;
  if (rows.length === renderedRows.length && rows.every((row, index) => row === renderedRows[index])) return;
  rowContainer.style.paddingTop = `${start * ROW_HEIGHT}px`;
  rowContainer.replaceChildren(...rows);
}

function renderTree() {
  visibleNodes = listPreorder((node) => expandedNodes.has(node));
  rowContainer.style.height = `${visibleNodes.length * ROW_HEIGHT}px`;
  renderViewport();
}

// Returns whether the node's state changed.
function setExpanded(node, isExpanded) {
  if (isLeaf(node) || expandedNodes.has(node) === isExpanded) return false;
  if (isExpanded) expandedNodes.add(node);
  else expandedNodes.delete(node);
  rowElements.delete(node);
  return true;
}

// The details of the selected node

function createRule(node) {
  // The deepest condition on an operand already includes those above it.
  const conditionsByOperand = new Map();
  for (let ancestor = node; ancestor > 0; ancestor = parents[ancestor]) {
    const operandId = tree.operandIds[ancestor];
    if (conditionsByOperand.has(operandId)) continue;
    conditionsByOperand.set(operandId, tree.mergedConditions[ancestor] || tree.conditions[ancestor]);
  }
  const conditions = node > 0 ? [...conditionsByOperand.values()].reverse() : [tree.conditions[0]];
  const items = conditions.map((condition, index) =>
    createElement("li", "", createElement("span", "muted", index > 0 ? "and " : ""), condition),
  );
  return createElement("ul", "rule", ...items);
}

function createClassTable(node) {
  const classWeights = getClassWeights(node).sort((first, second) => second.weight - first.weight);
  const rows = classWeights.map(({ classIndex, weight, fraction }) =>
    createElement(
      "tr",
      "",
      createElement("td", "", createSwatch(classIndex), tree.classNames[classIndex]),
      createElement("td", "number", numberFormat.format(weight)),
      createElement("td", "number muted", percentFormat.format(fraction)),
    ),
  );
  return createElement("table", "counts", ...rows);
}

function createCompetitorSection(node) {
  const { competitors } = tree;
  const splits = competitors?.splits[node];
  if (!splits && isLeaf(node)) return [];
  if (!competitors) {
    const hint = "The competitor splits need the training rows: call to_html(X, y), or export a run.";
    return [createElement("h3", "", "Why this split"), createElement("p", "muted", hint)];
  }
  const title = isLeaf(node) ? "Best rejected splits" : "Best and competitor splits";
  const heading = createElement("h3", "", `${title}, by ${competitors.criterion}`);
  const hint = `For the exact table of every column: dtframe splits --run RUN_ID --node ${node}`;
  if (!splits) return [heading, createElement("p", "muted", `This node was not searched. ${hint}`)];
  const rows = splits.map(([operand, branches, score, isChosen]) =>
    createElement(
      "tr",
      isChosen ? "chosen" : "",
      createElement("td", "", operand),
      createElement("td", "", branches),
      createElement("td", "number", score),
    ),
  );
  const sampledRowCount = competitors.sampledRowCounts[node];
  const note = sampledRowCount ? `Estimated from ${numberFormat.format(sampledRowCount)} of its rows. ${hint}` : "";
  return [heading, createElement("table", "competitors", ...rows), createElement("p", "muted", note)];
}

function renderDetails(node) {
  let title = `${isLeaf(node) ? "Leaf" : "Node"} ${node}: ${tree.predictions[node]}`;
  if (tree.confidences[node]) title += ` (${tree.confidences[node]})`;
  const percent = percentFormat.format(tree.rowCounts[node] / tree.rowCounts[0]);
  const size = `${formatRowCount(tree.rowCounts[node])}, ${percent} of all, at depth ${depths[node]}`;
  detailsPanel.replaceChildren(createElement("h2", "", title), createElement("p", "muted", size));
  for (const annotation of tree.annotations[node] ?? []) {
    detailsPanel.append(createElement("p", "", annotation));
  }
  detailsPanel.append(createElement("h3", "", "Rule"), createRule(node));
  if (tree.classNames) detailsPanel.append(createElement("h3", "", "Counts"), createClassTable(node));
  if (isLeaf(node)) {
    const reason = tree.reasons[tree.reasonIndices[node]];
    detailsPanel.append(createElement("h3", "", "Why it is a leaf"), createElement("p", "reason", reason));
  }
  detailsPanel.append(...createCompetitorSection(node));
}

// Selection and events

function selectNode(node) {
  let hasChanged = false;
  for (let ancestor = node; ancestor > 0; ancestor = parents[ancestor]) {
    if (setExpanded(parents[ancestor], true)) hasChanged = true;
  }
  if (hasChanged) renderTree();
  getRow(selectedNode).ariaSelected = false;
  selectedNode = node;
  getRow(node).ariaSelected = true;
  viewport.setAttribute("aria-activedescendant", `node-${node}`);
  renderDetails(node);
}

function revealNode(node) {
  selectNode(node);
  const top = visibleNodes.indexOf(node) * ROW_HEIGHT;
  const minScrollTop = top + 2 * ROW_HEIGHT - viewport.clientHeight;
  viewport.scrollTop = Math.max(Math.min(viewport.scrollTop, top), minScrollTop);
  renderViewport();
}

function toggleNode(node) {
  if (setExpanded(node, !expandedNodes.has(node))) renderTree();
}

function handleTreeClick(event) {
  const row = event.target.closest(".node");
  if (!row) return;
  const node = Number(row.dataset.node);
  const isDoubleClick = event.detail === 2;
  if (event.target.matches("button") || isDoubleClick) toggleNode(node);
  selectNode(node);
  viewport.focus({ preventScroll: true });
}

function handleTreeKey(event) {
  switch (event.key) {
    case "ArrowUp":
    case "ArrowDown": {
      const step = event.key === "ArrowUp" ? -1 : 1;
      const neighbor = visibleNodes[visibleNodes.indexOf(selectedNode) + step];
      if (neighbor !== undefined) revealNode(neighbor);
      break;
    }
    case "ArrowLeft":
      if (setExpanded(selectedNode, false)) renderTree();
      else revealNode(parents[selectedNode]);
      break;
    case "ArrowRight":
      if (setExpanded(selectedNode, true)) renderTree();
      break;
    case "Enter":
      toggleNode(selectedNode);
      break;
    default:
      return;
  }
  event.preventDefault();
}

// Returns the node with this number, or else the next match after the selected node.
function findNode(query) {
  if (/^\d+$/.test(query) && Number(query) < nodeCount) return Number(query);
  const nodes = listPreorder(() => true);
  const start = nodes.indexOf(selectedNode) + 1;
  return [...nodes.slice(start), ...nodes.slice(0, start)].find((node) => {
    const text = `${tree.conditions[node]} ${isLeaf(node) ? tree.predictions[node] : ""}`;
    return text.toLowerCase().includes(query);
  });
}

function handleSearchKey(event) {
  const query = searchInput.value.trim().toLowerCase();
  if (event.key !== "Enter" || !query) return;
  const node = findNode(query);
  if (node !== undefined) revealNode(node);
  else detailsPanel.replaceChildren(createElement("p", "muted", `No node matches “${searchInput.value}”.`));
}

function expandAll() {
  for (let node = 0; node < nodeCount; node++) setExpanded(node, true);
  renderTree();
}

function collapseAll() {
  for (let node = 0; node < nodeCount; node++) setExpanded(node, node === 0);
  renderTree();
  revealNode(0);
}

viewport.addEventListener("scroll", renderViewport);
viewport.addEventListener("click", handleTreeClick);
viewport.addEventListener("keydown", handleTreeKey);
searchInput.addEventListener("keydown", handleSearchKey);
document.getElementById("expand-all").addEventListener("click", expandAll);
document.getElementById("collapse-all").addEventListener("click", collapseAll);
new ResizeObserver(renderViewport).observe(viewport);

for (const [classIndex, name] of (tree.classNames ?? []).entries()) {
  document.getElementById("legend").append(createElement("span", "", createSwatch(classIndex), name));
}
viewport.style.setProperty("--row-count-width", `${numberFormat.format(tree.rowCounts[0]).length + 7}ch`);
renderTree();
selectNode(0);
