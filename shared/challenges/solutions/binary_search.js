const RULES = JSON.parse("{}");

function solve(start, steps, length, target) {
  const wanted = RULES.descending ? start - target : target - start;

  function countBelow(height) {
    let low = 0;
    let high = length;
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (steps.reduce((sum, step) => sum + Math.floor(middle / step[0]) * step[1], 0) < height) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  const first = countBelow(wanted);
  const end = countBelow(wanted + 1);
  if (first < end) return RULES.occurrence === "first" ? first : end - 1;
  return { minusOne: -1, null: null, insertionPoint: -1 - first }[RULES.absent];
}
