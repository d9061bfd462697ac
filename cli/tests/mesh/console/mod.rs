//! The console over plain HTTP, the RPCs behind it, and the sample fleet. `.ci/console` runs it in a browser.

mod door;
mod fixtures;
mod pages;
mod sample;
mod summary;
