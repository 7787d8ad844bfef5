apiVersion: v2
name: equiprog
description: The five services of equiprog, with train workers that scale from zero on the backlog.
type: application
version: 0.2.0
kubeVersion: ">=1.27.0-0"
