// Runs the program that tracing.py recorded. These are NumPy's functions on one number, and no derivative
// is among them: the gradients are instructions like any other, recorded from the engine's own rules.

const ARITHMETIC = {
  add: (a, b) => a + b, subtract: (a, b) => a - b, multiply: (a, b) => a * b, divide: (a, b) => a / b,
  negative: (x) => -x, power: Math.pow, square: (x) => x * x, reciprocal: (x) => 1 / x,
  absolute: Math.abs, sign: Math.sign, sgn: Math.sign,
  sqrt: Math.sqrt, root: Math.sqrt, cbrt: Math.cbrt, hypot: Math.hypot,
  exp: Math.exp, exp2: (x) => 2 ** x, expm1: Math.expm1,
  log: Math.log, log2: Math.log2, log10: Math.log10, log1p: Math.log1p,
  sin: Math.sin, cos: Math.cos, tan: Math.tan,
  arcsin: Math.asin, arccos: Math.acos, arctan: Math.atan, arctan2: Math.atan2,
  sinh: Math.sinh, cosh: Math.cosh, tanh: Math.tanh,
  arcsinh: Math.asinh, arccosh: Math.acosh, arctanh: Math.atanh,
  floor: Math.floor, ceil: Math.ceil, trunc: Math.trunc, maximum: Math.max, minimum: Math.min,
  keep: (x, mask) => (mask ? x : 0), where: (condition, a, b) => (condition ? a : b),
  less: (a, b) => a < b, less_equal: (a, b) => a <= b, equal: (a, b) => a === b,
  greater: (a, b) => a > b, greater_equal: (a, b) => a >= b, not_equal: (a, b) => a !== b,
  bitwise_and: (a, b) => a & b, bitwise_or: (a, b) => a | b, invert: (x) => !x,
  logical_and: (a, b) => !!(a && b), logical_or: (a, b) => !!(a || b), logical_not: (x) => !x,
  isnan: Number.isNaN, isinf: (x) => Math.abs(x) === Infinity, isfinite: Number.isFinite,
};

/** The number in every slot, given a Map from the inputs' slots to their numbers. */
function run(instructions, given) {
  const numbers = new Float64Array(instructions.length);
  instructions.forEach(([name, ...operands], slot) => {
    if (name === "input") numbers[slot] = given.get(slot);
    else if (name === "constant") numbers[slot] = Number(operands[0]);
    else numbers[slot] = ARITHMETIC[name](...operands.map((operand) => numbers[operand]));
  });
  return numbers;
}

/** A number as numerals.py writes it: a whole one in full, and any other to a few digits. */
function written(x, digits = 4) {
  if (!Number.isFinite(x)) return String(x).replace("Infinity", "∞").replace("-", "−");
  if (Number.isInteger(x) && Math.abs(x) < 1e7) return String(x).replace("-", "−");
  const rounding = { maximumSignificantDigits: digits, roundingMode: "halfEven", useGrouping: false };
  const rounded = Number(x.toLocaleString("en-US", rounding));
  const [mantissa, power] = rounded.toExponential().split("e");
  const scientific = `${mantissa}e${power[0]}${power.slice(1).padStart(2, "0")}`;
  return (power < -4 || power >= digits ? scientific : String(rounded)).replaceAll("-", "−");
}
