apiVersion: v2
name: sequela
description: Complex event processing for Kafka
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
keywords: [kafka, cep, streaming, alerting]
