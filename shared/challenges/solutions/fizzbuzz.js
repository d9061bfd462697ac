const RULES = JSON.parse("{}");

function say(number) {
  const words = RULES.words.filter((row) => number % row.divisor === 0).map((row) => row.word);
  return words.join(RULES.separator) || String(number);
}

function solve(first, last) {
  const said = [];
  for (let number = first; number <= last; number++) said.push(say(number));
  return said;
}
