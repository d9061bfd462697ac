const RULES = JSON.parse("{}");

// Levels count in parts of a token, so that a smooth refill stays a whole number.
const TOKEN = RULES.refillMs;
const STEP_MS = RULES.stepped ? RULES.refillMs : 1;
const GAIN = RULES.refillTokens * STEP_MS;

function take(bucket, time, cost) {
  if (cost > RULES.capacity) return -1;
  const steps = Math.floor((time - bucket.lastStep) / STEP_MS);
  bucket.lastStep += steps * STEP_MS;
  bucket.level = Math.min(bucket.level + steps * GAIN, RULES.capacity * TOKEN);
  if (bucket.level >= cost * TOKEN) {
    bucket.level -= cost * TOKEN;
    return 0;
  }
  if (RULES.denialEmpties) bucket.level = 0;
  return bucket.lastStep + Math.ceil((cost * TOKEN - bucket.level) / GAIN) * STEP_MS - time;
}

function solve(requests) {
  const buckets = new Map();
  return requests.map(([time, client, cost]) => {
    if (!buckets.has(client)) buckets.set(client, { lastStep: time, level: RULES.initial * TOKEN });
    return take(buckets.get(client), time, cost);
  });
}
