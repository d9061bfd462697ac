use serde_json::json;
use trustmesh_sandbox::Language::{JavaScript, Python};
use trustmesh_sandbox::{FUEL, Halt, Language};

use crate::{error, run, value};

#[track_caller]
fn assert_halts(language: Language, source: &str, halt: Halt) {
    assert_eq!(run(language, source).halt, Some(halt), "{source}");
}

#[test]
fn an_endless_loop_stops_at_the_cpu_budget() {
    assert_halts(Python, "while True:\n try: pass\n except BaseException: pass", Halt::Cpu);
    assert_halts(JavaScript, "function solve() { for (;;) try {} catch {} }", Halt::Cpu);
}

#[test]
fn bulk_copies_and_digests_are_charged_by_size() {
    assert_halts(Python, "a = bytearray(1 << 24)\nwhile True: b = a[:]", Halt::Cpu);
    let digests = "const a = Buffer.alloc(1 << 16); for (;;) crypto.hash('sha256', a, 'buffer')";
    assert_halts(JavaScript, digests, Halt::Cpu);
}

#[test]
fn endless_allocation_stops_at_the_memory_budget() {
    let python = "a = []\nwhile True:\n try: a.append(bytearray(1 << 20))\n except MemoryError: pass";
    assert_halts(Python, python, Halt::Memory);
    assert_halts(
        JavaScript,
        "const a = []; for (;;) try { a.push(new Uint8Array(1 << 20)) } catch {}",
        Halt::Memory,
    );
}

#[test]
fn endless_recursion_is_named_as_such() {
    assert!(error(Python, "def solve(): return solve()").contains("RecursionError"));
    assert_halts(JavaScript, "function solve() { return 1 + solve() }", Halt::Stack);
}

#[test]
fn recursion_without_pythons_own_limit_still_stops() {
    let source = "import sys\nsys.setrecursionlimit(10**9)\ndef solve(): return solve()";
    assert_halts(Python, source, Halt::Memory);
}

#[test]
fn honest_recursion_has_room() {
    assert_eq!(value(Python, "def solve(n=900): return n and 1 + solve(n - 1)"), 900);
    assert_eq!(value(JavaScript, "function solve(n = 900) { return n && 1 + solve(n - 1) }"), 900);
}

#[test]
fn endless_printing_stops_at_the_output_budget() {
    assert_halts(Python, "while True:\n try: print('x')\n except BaseException: pass", Halt::Output);
    assert_halts(JavaScript, "for (;;) try { console.log('x') } catch {}", Halt::Output);
}

#[test]
fn a_huge_result_stops_at_the_output_budget() {
    assert_halts(Python, "def solve(): return 'x' * (1 << 21)", Halt::Output);
    assert_halts(JavaScript, "const solve = () => 'x'.repeat(1 << 21)", Halt::Output);
}

#[test]
fn calls_that_ended_before_a_halt_are_kept() {
    let calls = [&[json!(1)][..], &[json!(0)], &[json!(2)]];
    let run =
        trustmesh_sandbox::run(JavaScript, "function solve(n) { while (!n); return n }", &calls).unwrap();
    assert_eq!((run.outcomes, run.halt, run.fuel), (vec![Ok(json!(1))], Some(Halt::Cpu), FUEL));
}
