//! The log interface on rdkafka, topic administration and the registry client.
