-- Decisions may be few among receipts, and those that are not allows few among decisions. These let a page of either
-- be read without passing over the rest. A receipt is in none of them, and an allow only in the first.
CREATE INDEX decisions_by_verdict ON entries (verdict, index) WHERE verdict IS NOT NULL;
CREATE INDEX stopped_by_world ON entries (world, verdict, index) WHERE verdict <> 'allow';
CREATE INDEX stopped_by_subject ON entries (subject, verdict, index) WHERE verdict <> 'allow';
