// Plays the frames that player.py wrote, on the picture that dot.py drew.

const byId = (id) => document.getElementById(id);
const frames = JSON.parse(byId("frames").textContent);
const stage = byId("stage");
const svg = stage.querySelector("svg");
const part = (id) => byId(id) ?? byId(`a_${id}`); // Graphviz puts "a_" before the id of a cell
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

// The view: a point p of the picture is shown at p × scale + (x, y).

const MARGIN = 20; // pixels
const READABLE = 0.7; // the scale below which a step is zoomed in on
const size = { width: svg.width.baseVal.value, height: svg.height.baseVal.value };
let view = { x: 0, y: 0, scale: 1 };
let zoomedByHand = false;

function setView(next, glide = false) {
  view = next;
  stage.classList.toggle("glide", glide);
  svg.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
}

function scaleToFit({ width, height }) {
  const room = Math.min((stage.clientWidth - 2 * MARGIN) / width, (stage.clientHeight - 2 * MARGIN) / height);
  return clamp(room, 0.01, 2.5);
}

function fit(glide) {
  const scale = scaleToFit(size);
  const x = (stage.clientWidth - size.width * scale) / 2;
  setView({ x, y: (stage.clientHeight - size.height * scale) / 2, scale }, glide);
}

function pan(dx, dy) {
  setView({ ...view, x: view.x + dx, y: view.y + dy });
}

function zoom(factor, x = stage.clientWidth / 2, y = stage.clientHeight / 2) {
  const scale = clamp(view.scale * factor, scaleToFit(size) / 2, 8);
  const ratio = scale / view.scale;
  zoomedByHand = true;
  setView({ x: x - (x - view.x) * ratio, y: y - (y - view.y) * ratio, scale });
}

/** The box around some nodes, in the picture's own pixels. */
function around(nodes) {
  const whole = svg.getBoundingClientRect();
  const scale = whole.width / size.width;
  const boxes = nodes.map((node) => node.getBoundingClientRect());
  const [left, top] = ["left", "top"].map((side) => Math.min(...boxes.map((box) => box[side])));
  const [right, bottom] = ["right", "bottom"].map((side) => Math.max(...boxes.map((box) => box[side])));
  const [x, y] = [(left - whole.left) / scale, (top - whole.top) / scale];
  return { x, y, width: (right - left) / scale, height: (bottom - top) / scale };
}

/** Bring into view as many of the nodes as can be read, the first of them for certain. */
function follow(nodes) {
  if (!nodes.length) return zoomedByHand || fit(true);
  const boxes = nodes.map((_, i) => around(nodes.slice(0, i + 1)));
  const wanted = zoomedByHand ? view.scale : Math.max(view.scale, READABLE);
  const least = zoomedByHand ? wanted : 0.75 * READABLE;
  const box = boxes.findLast((box) => scaleToFit(box) >= least) ?? boxes[0];
  const scale = zoomedByHand ? wanted : Math.min(wanted, scaleToFit(box));
  const place = (axis, length, room) => {
    const start = view[axis] + box[axis] * scale;
    if (scale === view.scale && start >= 0 && start + box[length] * scale <= room) return view[axis];
    const spare = room - size[length] * scale;
    return spare > 0 ? spare / 2 : clamp(room / 2 - (box[axis] + box[length] / 2) * scale, spare, 0);
  };
  const [x, y] = [place("x", "width", stage.clientWidth), place("y", "height", stage.clientHeight)];
  setView({ x, y, scale }, true);
}

// The frames. Parts of the picture that no frame names stay as they were drawn.

const edges = [...svg.querySelectorAll(".edge")].map((element) => {
  const ends = element.querySelector("title").textContent.split("->").map((end) => end.split(":")[0]);
  const joins = (frame) => element.classList.contains(frame.phase) && ends.every((end) => frame.nodes.includes(end));
  return { element, joins, from: frames.findIndex(joins) };
});
for (const title of svg.querySelectorAll("title")) title.remove(); // or the ids would pop up as tooltips
let at = 0;
let timer = null;

/** Write an unfinished sum in a gradient's cell. */
function writeSum(cell, sum) {
  const box = cell.querySelector("path, polygon").getBBox();
  const text = document.createElementNS(svg.namespaceURI, "text");
  const look = { class: "so-far", x: box.x + box.width / 2, y: box.y + box.height / 2, "font-size": 14 };
  for (const [name, value] of Object.entries(look)) text.setAttribute(name, value);
  text.textContent = sum;
  cell.append(text);
  text.setAttribute("font-size", 14 * Math.min(1, (box.width - 8) / text.getComputedTextLength()));
}

function paint(frame) {
  frames.forEach(({ reveals }, i) => reveals.forEach((id) => part(id)?.classList.toggle("pending", i > at)));
  for (const node of svg.querySelectorAll(".node")) {
    node.classList.toggle("current", frame.nodes.includes(node.id));
    node.classList.toggle("chief", frame.nodes[0] === node.id);
  }
  for (const { element, joins, from } of edges) {
    element.classList.toggle("pending", from > at);
    element.classList.toggle("current", joins(frame));
  }
  for (const text of svg.querySelectorAll(".so-far")) text.remove();
  const sums = Object.assign({}, ...frames.slice(0, at + 1).map((frame) => frame.sums));
  for (const [id, sum] of Object.entries(sums)) {
    if (part(id)?.classList.contains("pending")) writeSum(part(id), sum);
  }
}

function caption(frame) {
  const pass = frames.filter(({ phase }) => phase === frame.phase);
  const name = { forward: "Forward pass", backward: "Backward pass" }[frame.phase];
  const where = name ? `${name} · step ${pass.indexOf(frame) + 1} of ${pass.length}` : "Start";
  document.body.dataset.phase = frame.phase;
  byId("phase").textContent = where;
  byId("line").textContent = frame.line;
  byId("line").classList.toggle("long", frame.line.length > 44);
  byId("note").textContent = frame.note;
  byId("scrubber").value = at;
  byId("scrubber").ariaValueText = where;
  for (const id of ["first", "back"]) byId(id).ariaDisabled = at === 0;
  for (const id of ["next", "last"]) byId(id).ariaDisabled = at === frames.length - 1;
}

function show(index) {
  at = clamp(index, 0, frames.length - 1);
  paint(frames[at]);
  caption(frames[at]);
  follow(frames[at].nodes.map(part).filter(Boolean));
}

// The controls.

const FRAME_TIME = 1800; // milliseconds

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function play() {
  const advance = () => {
    show((at + 1) % frames.length);
    if (at === frames.length - 1) pause();
  };
  timer = setInterval(advance, FRAME_TIME);
  byId("play").textContent = "Pause";
  advance();
}

function go(index) {
  pause();
  show(index);
}

const actions = {
  first: () => go(0),
  back: () => go(at - 1),
  play: () => (timer ? pause() : play()),
  next: () => go(at + 1),
  last: () => go(frames.length - 1),
  in: () => zoom(1.3),
  out: () => zoom(1 / 1.3),
  fit: () => {
    zoomedByHand = false;
    fit(true);
  },
};
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
byId("scrubber").addEventListener("input", (event) => go(Number(event.target.value)));

// A presenter's clicker sends PageUp and PageDown.
const KEYS = {
  Home: "first", ArrowLeft: "back", PageUp: "back", " ": "play", ArrowRight: "next", PageDown: "next",
  End: "last", "+": "in", "=": "in", "-": "out", f: "fit", F: "fit",
};
const PANS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === " " && event.target.matches("button")) return; // Space presses the focused button
  if (event.shiftKey && event.key in PANS) pan(...PANS[event.key]);
  else if (event.key in KEYS) actions[KEYS[event.key]]();
  else return;
  event.preventDefault();
});

const pointers = new Map(); // one drags, and two pinch
stage.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, { x: event.x, y: event.y });
});
stage.addEventListener("pointermove", ({ pointerId, x, y }) => {
  const before = pointers.get(pointerId);
  if (!before) return;
  const other = [...pointers.values()].find((pointer) => pointer !== before);
  pointers.set(pointerId, { x, y });
  if (!other) return pan(x - before.x, y - before.y);
  const apart = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
  pan((x - before.x) / 2, (y - before.y) / 2);
  zoom(apart({ x, y }) / apart(before), (x + other.x) / 2, (y + other.y) / 2);
});
for (const end of ["pointerup", "pointercancel"]) {
  stage.addEventListener(end, (event) => pointers.delete(event.pointerId));
}
stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 400), event.x, event.y);
}, { passive: false });
window.addEventListener("resize", () => {
  actions.fit();
  show(at);
});

document.title = frames[0].line;
byId("scrubber").max = frames.length - 1;
fit(false);
svg.getBoundingClientRect(); // settles the first view, so that the page does not open with a glide
show(0);
