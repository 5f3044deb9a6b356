// Panning, zooming and following the steps.
// A point p of the picture is shown at p × scale + (x, y).

const MARGIN = 8; // pixels
const READABLE = 0.75; // the scale at which the smallest text is 14 pixels high
const LEGIBLE = 0.62; // the least scale at which a whole picture is left as it is
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);
let size = null; // of the picture
let view = { x: 0, y: 0, scale: 1 };
let zoomedByHand = false;

function setView(next, glide = false) {
  view = next;
  stage.classList.toggle("glide", glide);
  svg.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
}

function scaleToFit({ width, height }) {
  const room = Math.min((stage.clientWidth - 2 * MARGIN) / width, (stage.clientHeight - 2 * MARGIN) / height);
  return clamp(room, 0.01, 1.4);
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
  if (!zoomedByHand && scaleToFit(size) >= LEGIBLE) return fit(true);
  const boxes = nodes.map((_, i) => around(nodes.slice(0, i + 1)));
  const wanted = zoomedByHand ? view.scale : READABLE;
  const box = boxes.findLast((box) => scaleToFit(box) >= wanted) ?? boxes[0];
  const scale = Math.min(wanted, scaleToFit(box));
  const place = (axis, length, room) => {
    const start = view[axis] + box[axis] * scale;
    if (scale === view.scale && start >= 0 && start + box[length] * scale <= room) return view[axis];
    const spare = room - size[length] * scale;
    return spare > 0 ? spare / 2 : clamp(room / 2 - (box[axis] + box[length] / 2) * scale, spare, 0);
  };
  const [x, y] = [place("x", "width", stage.clientWidth), place("y", "height", stage.clientHeight)];
  setView({ x, y, scale }, true);
}

const pointers = new Map(); // one drags, and two pinch
let pressed = null; // where a pointer went down, and on what, to tell a click from a drag
stage.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  pressed = { x: event.x, y: event.y, target: event.target };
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
stage.addEventListener("click", ({ x, y }) => {
  if (pressed && Math.hypot(x - pressed.x, y - pressed.y) < 5) toggleCard(pressed.target.closest(".node"));
});
stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 400), event.x, event.y);
}, { passive: false });
