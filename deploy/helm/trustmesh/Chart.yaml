apiVersion: v2
name: trustmesh
description: Tells a platform, from signed evidence, whether an AI agent may join a world or take an action
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
