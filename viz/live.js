// The live controls: change an input, nudge it, or take a gradient step. live.py wrote what they need.

const NUDGE = 0.001;
const PRECISE = 7; // digits, enough to see what a nudge does
let numbers = null; // of every slot, or null while the fields hold something that cannot be computed

/** A text with the present number in place of each blank, such as ⟦00012⟧, that numerals.py left. */
function filled(text) {
  if (!live) return text;
  return text.replace(/([×+] )?⟦(\d{5})⟧/g, (_, operator = "", slot) => {
    const number = numbers ? written(numbers[Number(slot)]) : "?";
    return operator + (operator && number.startsWith("−") ? `(${number})` : number);
  });
}

function say(message, isProblem = false) {
  byId("message").textContent = message;
  byId("message").classList.toggle("problem", isProblem);
}

/** The `count` numbers in a field, or null if it holds anything else. */
function readField(field, count) {
  const words = field.value.replaceAll("−", "-").trim().split(/[\s,;]+/);
  const values = words.map((word) => (/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(word) ? Number(word) : NaN));
  const isValid = values.length === count && values.every(Number.isFinite);
  field.ariaInvalid = !isValid;
  return isValid ? values : null;
}

function setValues(input, values) {
  input.values = values;
  input.field.value = values.map((x) => Number(x.toPrecision(PRECISE))).join(", ");
  input.field.ariaInvalid = false;
}

/** Compute every number from the inputs. If that cannot be done, show none, and give the reason. */
function compute() {
  numbers = null;
  const bad = live.inputs.find((input) => !input.values);
  if (bad?.slots.length > 1) return `${bad.name} needs ${bad.slots.length} numbers, with commas between them.`;
  if (bad) return `${bad.name} needs a finite number, such as 0.5, -3 or 1e-3.`;
  const given = live.inputs.flatMap(({ slots, values }) => slots.map((slot, i) => [slot, values[i]]));
  const found = run(live.instructions, new Map(given));
  if (live.guards.some(([slot, truth]) => Boolean(found[slot]) !== truth)) {
    return "With these inputs the Python code would take another branch. Run it again to draw that graph.";
  }
  if (!live.finite.every((slot) => Number.isFinite(found[slot]))) {
    return "With these inputs a value or a gradient is NaN or infinite. Change them, or press Reset.";
  }
  numbers = found;
}

/** Follow a change of the inputs, and then say what `report` gives. */
function update(report = () => "") {
  const problem = compute();
  say(problem ?? report(), Boolean(problem));
  for (const id of ["nudge", "descend"]) byId(id).disabled = Boolean(problem);
  byId("caveat").hidden = live.watched;
  showNumbers();
}

const output = () => live.output.reduce((sum, slot) => sum + numbers[slot], 0);

function nudge({ input, index, name }) {
  const [before, slope] = [output(), numbers[input.gradients[index]]];
  setValues(input, input.values.with(index, input.values[index] + NUDGE));
  update(() => {
    const moved = `${live.target}: ${written(before, PRECISE)} → ${written(output(), PRECISE)}`;
    const expected = `∂${live.target}/∂${name} × ${NUDGE} = ${written(slope * NUDGE)}`;
    return `${name} + ${NUDGE} moves ${moved}, by ${written(output() - before)}.  ${expected}`;
  });
}

function descend() {
  const [rate] = readField(byId("rate"), 1) ?? [];
  if (!(rate > 0)) return say("The rate needs a number above 0, such as 0.1.", true);
  const learners = live.inputs.filter((input) => input.tick.checked);
  if (!learners.length) return say("Tick the inputs that a gradient step should change.", true);
  const before = output();
  for (const input of learners) {
    setValues(input, input.values.map((x, i) => x - rate * numbers[input.gradients[i]]));
  }
  update(() => {
    const moved = `${live.target}: ${written(before, PRECISE)} → ${written(output(), PRECISE)}`;
    const advice = output() > before ? " It rose: try a smaller rate." : "";
    return `A step of ${learners.map(({ name }) => name).join(", ")} against the gradient moves ${moved}.${advice}`;
  });
}

function addField(input) {
  const row = byId("field").content.firstElementChild.cloneNode(true);
  [input.tick, input.field] = row.querySelectorAll("input");
  row.querySelector("span").textContent = input.field.ariaLabel = input.name;
  row.classList.toggle("array", input.slots.length > 1);
  input.tick.ariaLabel = `A gradient step changes ${input.name}`;
  input.tick.checked = input.learns;
  input.field.addEventListener("input", () => {
    input.values = readField(input.field, input.slots.length);
    update();
  });
  setValues(input, (input.initial = input.values));
  byId("fields").append(row);
}

/** Each entry of an input, with a name such as W₁[0, 2]. */
function entriesOf(input) {
  return input.gradients.map((_, index) => {
    const stride = (axis) => input.shape.slice(axis + 1).reduce((a, b) => a * b, 1);
    const place = input.shape.map((length, axis) => Math.floor(index / stride(axis)) % length);
    return { input, index, name: place.length ? `${input.name}[${place.join(", ")}]` : input.name };
  });
}

function startLive() {
  live.inputs.forEach(addField);
  const entries = live.inputs.flatMap(entriesOf);
  byId("entry").append(...entries.map(({ name }) => new Option(name)));
  byId("nudge").addEventListener("click", () => nudge(entries[byId("entry").selectedIndex]));
  byId("descend").addEventListener("click", descend);
  byId("reset").addEventListener("click", () => {
    for (const input of live.inputs) setValues(input, input.initial);
    update();
  });
  byId("controls").hidden = false;
  compute();
}
