apiVersion: v2
name: sequela
description: Complex event processing for Kafka
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [kafka, cep, streaming, alerting]
