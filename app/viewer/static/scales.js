// Axes: where numbers go, their ticks, and how they are written.

export function short(number, digits = 4) {
  if (!Number.isFinite(number) || number === 0) return String(number);
  const size = Math.abs(number);
  if (size < 1e-4 || size >= 1e9) return Number(number.toExponential(digits - 1)).toExponential();
  const [unit, suffix] = size >= 1e6 ? [1e6, "M"] : size >= 1e4 ? [1e3, "k"] : [1, ""];
  return Number((number / unit).toPrecision(digits)) + suffix;
}

/** A linear map from the range of these numbers to pixels, with round ticks. */
export function scale(numbers, from, to, smallestTick = 0) {
  let [low, high] = numbers
    .filter(Number.isFinite)
    .reduce(([a, b], x) => [Math.min(a, x), Math.max(b, x)], [Infinity, -Infinity]);
  if (low > high) [low, high] = [0, 1];
  if (high - low <= Math.abs(high) * 1e-12)
    [low, high] = [-1, 1].map((side) => low + side * (smallestTick || Math.abs(low) / 2 || 1));
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const tick = Math.max(power * ([1, 2, 5].find((times) => times * power * 6 >= high - low) ?? 10), smallestTick);
  const first = Math.ceil(low / tick);
  return Object.assign((x) => from + ((x - low) / (high - low)) * (to - from), {
    back: (pixel) => low + ((pixel - from) / (to - from)) * (high - low),
    ticks: Array.from({ length: Math.floor(high / tick) - first + 1 || 0 }, (_, index) => (first + index) * tick),
  });
}

/** The same for a logarithmic axis, on which numbers up to zero have no place. */
export function logScale(numbers, from, to) {
  const powers = scale(numbers.map(Math.log10), from, to, 1);
  const [low, high] = [from, to].map(powers.back);
  const decades = [0, 1, 2, 3].flatMap((step) => [1, 2, 5].map((times) => times * 10 ** (Math.floor(low) + step)));
  const within = decades.filter((tick) => 10 ** low <= tick && tick <= 10 ** high);
  const few = within.length > 2 ? within : scale([10 ** low, 10 ** high], from, to).ticks;
  const ticks = high - low > 2.5 ? powers.ticks.map((power) => 10 ** power) : few;
  return Object.assign((x) => powers(Math.log10(x)), { ticks });
}

/** Each tick, without the noise that its arithmetic left in the last digits. */
export const labels = (ticks) => ticks.map((tick) => short(tick, 14));
