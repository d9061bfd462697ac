//! Setting a mesh up unattended, and what containers need of it. `.ci/compose` runs the containers themselves.

mod provisioning;
mod running;
