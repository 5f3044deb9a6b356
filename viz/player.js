// Plays the frames that player.py wrote, on the picture that dot.py drew.

// Parts of the picture that no frame names stay as they were drawn.

const part = (id) => byId(id) ?? byId(`a_${id}`); // Graphviz puts "a_" before the id of a cell
let svg, frames, cards, edges, blanks; // of the scene that is shown
let at = 0;
let timer = null;

/** Show one of the pictures: the first, in which every line is folded, or one with a card opened. */
function setScene(index) {
  ({ frames, cards } = scenes[index]);
  svg = new DOMParser().parseFromString(scenes[index].svg, "image/svg+xml").documentElement;
  stage.replaceChildren(svg);
  size = { width: svg.width.baseVal.value, height: svg.height.baseVal.value };
  edges = [...svg.querySelectorAll(".edge")].map((element) => {
    const ends = element.querySelector("title").textContent.split("->").map((end) => end.split(":")[0]);
    const joins = (frame) => element.classList.contains(frame.phase) && ends.every((end) => frame.nodes.includes(end));
    return { element, joins, from: frames.findIndex(joins) };
  });
  // Or the ids would pop up as tooltips.
  for (const title of svg.querySelectorAll("title")) title.remove();
  for (const link of svg.querySelectorAll("a")) link.removeAttribute("xlink:title");
  for (const [id, { name, scene }] of Object.entries(cards)) {
    const label = `${scene ? "Open" : "Fold"} the steps of ${name}`;
    Object.assign(byId(id), { tabIndex: 0, role: "button", ariaLabel: label });
  }
  blanks = [...svg.querySelectorAll("text")].filter((text) => live && text.textContent.includes("⟦")).map(centred);
  byId("scrubber").max = frames.length - 1;
  fillBlanks();
  zoomedByHand = false;
  fit(false);
  svg.getBoundingClientRect(); // settles the view, so that the picture does not arrive with a glide
}

function toggleCard(card) {
  if (!cards[card?.id]) return;
  const { name, scene } = cards[card.id];
  const wasAtEnd = at === frames.length - 1;
  setScene(scene);
  const same = Object.keys(cards).find((id) => cards[id].name === name);
  go(wasAtEnd || at === 0 ? frames.length - 1 : frames.findIndex(({ nodes }) => nodes[0] === same));
  byId(same).focus({ preventScroll: true });
  follow([byId(same)]);
}

/** Anchor a text by its middle, so that it stays in place as its numbers change. */
function centred(text) {
  const { x, width } = text.getBBox();
  text.setAttribute("x", x + width / 2);
  text.setAttribute("text-anchor", "middle");
  return { text, template: text.textContent, room: width };
}

function fillBlanks() {
  for (const { text, template } of blanks) {
    text.textContent = filled(template);
    text.removeAttribute("textLength");
  }
  for (const { text, room } of blanks.filter(({ text, room }) => text.getComputedTextLength() > room)) {
    text.setAttribute("textLength", room);
    text.setAttribute("lengthAdjust", "spacingAndGlyphs");
  }
}

/** Show the numbers after a change of the inputs. At the start all are hidden, so go on to the end. */
function showNumbers() {
  fillBlanks();
  go(at || frames.length - 1);
}

/** Write an unfinished sum in a gradient's cell. */
function writeSum(cell, sum) {
  const box = cell.querySelector("path, polygon").getBBox();
  const text = document.createElementNS(svg.namespaceURI, "text");
  const look = { class: "so-far", x: box.x + box.width / 2, y: box.y + box.height / 2, "font-size": 14 };
  for (const [name, value] of Object.entries(look)) text.setAttribute(name, value);
  text.textContent = filled(sum);
  cell.append(text);
  text.setAttribute("font-size", 14 * Math.min(1, (box.width - 8) / text.getComputedTextLength()));
}

function paint(frame) {
  frames.forEach(({ reveals }, i) => reveals.forEach((id) => part(id)?.classList.toggle("pending", i > at)));
  for (const node of svg.querySelectorAll(".node, [id*=_flow]")) {
    node.classList.toggle("current", frame.nodes.includes(node.id.replace(/^a_/, "")));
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
  byId("line").textContent = filled(frame.line);
  byId("line").classList.toggle("long", filled(frame.line).length > 44);
  byId("note").textContent = filled(frame.note);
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
  if (event.target.matches("#controls :is(input, select)")) return; // keys edit a field
  if (event.key === "Enter") return toggleCard(event.target);
  if (event.key === " " && event.target.matches("button")) return; // Space presses the focused button
  if (event.shiftKey && event.key in PANS) pan(...PANS[event.key]);
  else if (event.key in KEYS) actions[KEYS[event.key]]();
  else return;
  event.preventDefault();
});

window.addEventListener("resize", () => {
  actions.fit();
  show(at);
});

if (live) startLive();
else say(why);
byId("hint").hidden = scenes.length === 1;
setScene(0);
document.title = frames[0].line;
show(0);
