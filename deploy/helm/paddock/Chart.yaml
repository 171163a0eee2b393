apiVersion: v2
name: paddock
description: Runs AI agents' code in microVMs, on your own Postgres, NATS and S3.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
