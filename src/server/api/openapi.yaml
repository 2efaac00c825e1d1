openapi: 3.1.0
info:
  title: sequela
  version: "1"
  description: >-
    Patterns, their plans and their matches. Any instance answers for the whole application. Times are RFC 3339 in UTC.
    Counters run from the start of each instance. Answers may gain fields.
servers:
  - url: /api/v1
security:
  - token: []
  - {}

paths:
  /openapi.json:
    get:
      operationId: getOpenApi
      summary: This document
      responses:
        "200": {description: The document, content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Refused"}
  /application:
    get:
      operationId: getApplication
      summary: What is running. Answers even before the catalog is loaded
      responses:
        "200": {description: The application, content: {application/json: {schema: {$ref: "#/components/schemas/Application"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /instances:
    get:
      operationId: listInstances
      summary: Instances, their tasks, and the input partitions
      responses:
        "200": {description: The topology, content: {application/json: {schema: {$ref: "#/components/schemas/Topology"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /city:
    get:
      operationId: getWeather
      summary: The weather of `sequela demo`. 404 elsewhere
      responses:
        "200": {$ref: "#/components/responses/Weather"}
        default: {$ref: "#/components/responses/Refused"}
    put:
      operationId: setWeather
      summary: Change the weather of `sequela demo`. What is left out stays
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - {$ref: "#/components/schemas/Weather"}
                - {type: object, properties: {wind: {type: integer}, sun: {type: integer}}}
      responses:
        "200": {$ref: "#/components/responses/Weather"}
        default: {$ref: "#/components/responses/Refused"}
  /patterns:
    get:
      operationId: listPatterns
      summary: The patterns, in order of name
      parameters:
        - {name: search, in: query, description: "Part of the name, in any case", schema: {type: string}}
        - {name: label, in: query, description: "`NAME=VALUE`, or `NAME` for any value", schema: {type: string}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0, default: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 10000, default: 1000}}
      responses:
        "200": {description: One page, content: {application/json: {schema: {$ref: "#/components/schemas/Patterns"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /patterns/{name}:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: getPattern
      summary: One pattern
      responses:
        "200": {$ref: "#/components/responses/Pattern"}
        default: {$ref: "#/components/responses/Refused"}
    put:
      operationId: putPattern
      summary: Create (201) or replace (200) a pattern, on every instance. The text must have this name
      parameters: [{$ref: "#/components/parameters/ifMatch"}, {$ref: "#/components/parameters/ifNoneMatch"}]
      requestBody: {$ref: "#/components/requestBodies/Text"}
      responses:
        "200": {$ref: "#/components/responses/Pattern"}
        "201": {$ref: "#/components/responses/Pattern"}
        default: {$ref: "#/components/responses/Refused"}
    delete:
      operationId: deletePattern
      summary: Delete a pattern that was sent through the API
      parameters: [{$ref: "#/components/parameters/ifMatch"}]
      responses:
        "204": {description: It is deleted}
        default: {$ref: "#/components/responses/Refused"}
  /patterns/{name}/stop:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: stopPattern
      summary: Stop a pattern and those that read its matches, and drop their state
      responses:
        "200": {$ref: "#/components/responses/Pattern"}
        default: {$ref: "#/components/responses/Refused"}
  /patterns/{name}/start:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: startPattern
      summary: Start a stopped pattern, which warms up from its history
      responses:
        "200": {$ref: "#/components/responses/Pattern"}
        default: {$ref: "#/components/responses/Refused"}
  /patterns/{name}/plan:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: getPlan
      summary: The logical and the physical plan, with live counts
      responses:
        "200": {description: The plans, content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /patterns/{name}/matches:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: tailMatches
      summary: A live tail of the pattern's matches in the first topic that it writes
      parameters: [{$ref: "#/components/parameters/last"}]
      responses:
        "200":
          description: >-
            Server-sent events: `match` (a Match); `live`, once, after the earlier records; `skipped` ({"records"}) when the
            tail jumps ahead to keep up; and `error` ({"message"}) before it ends.
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Refused"}
  /patterns/{name}/matches/{id}:
    parameters:
      - {$ref: "#/components/parameters/name"}
      - {name: id, in: path, required: true, description: The header `sequela.match_id`, schema: {type: string}}
    get:
      operationId: getMatchEvents
      summary: The events of a match, found by reading the input around its time again
      parameters:
        - {name: time, in: query, required: true, description: The match's time, schema: {type: string}}
      responses:
        "200":
          description: Its events
          content:
            application/json:
              schema:
                type: object
                required: [events]
                properties: {events: {$ref: "#/components/schemas/BoundEvents"}}
        default: {$ref: "#/components/responses/Refused"}
  /patterns/{name}/why:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: why
      summary: Why the pattern did or didn't match on recent input
      parameters:
        - {name: key, in: query, description: As `sequela why --key` takes it, schema: {type: string}}
        - {$ref: "#/components/parameters/records"}
      responses:
        "200": {description: The explanation, content: {application/json: {schema: {$ref: "#/components/schemas/Why"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /validate:
    post:
      operationId: validate
      summary: Check a pattern as PUT would, without saving it
      requestBody: {$ref: "#/components/requestBodies/Text"}
      responses:
        "200": {description: "The verdict, good or bad", content: {application/json: {schema: {$ref: "#/components/schemas/Validation"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /dry-run:
    post:
      operationId: dryRun
      summary: Run a pattern on recent input, without saving it or writing anything
      parameters: [{$ref: "#/components/parameters/records"}]
      requestBody: {$ref: "#/components/requestBodies/Text"}
      responses:
        "200": {description: What it would have matched, content: {application/json: {schema: {$ref: "#/components/schemas/DryRun"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /streams:
    get:
      operationId: listStreams
      summary: The streams, with their rates, fields and watermarks
      responses:
        "200":
          description: All streams, in order of name
          content:
            application/json:
              schema:
                type: object
                required: [streams]
                properties: {streams: {type: array, items: {$ref: "#/components/schemas/Stream"}}}
        default: {$ref: "#/components/responses/Refused"}
  /streams/{name}/sample:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: sampleStream
      summary: The stream's ten newest events, and the fields found in them
      responses:
        "200": {description: The sample, content: {application/json: {schema: {$ref: "#/components/schemas/Sample"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /dead-letters:
    get:
      operationId: tailDeadLetters
      summary: A live tail of the dead-letter topic
      parameters: [{$ref: "#/components/parameters/last"}]
      responses:
        "200":
          description: "Server-sent events: `dead_letter` (a DeadLetter), and `live`, `skipped` and `error` as for matches."
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Refused"}
  /dead-letters/search:
    get:
      operationId: searchDeadLetters
      summary: Count the dead letters among the newest offsets, and list one page of them, newest first
      parameters:
        - {name: reason, in: query, schema: {type: string}}
        - {name: stream, in: query, schema: {type: string}}
        - {name: before, in: query, description: The `older` of the page before, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 200, default: 100}}
        - {$ref: "#/components/parameters/records"}
      responses:
        "200": {description: One page, content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetters"}}}}
        default: {$ref: "#/components/responses/Refused"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The setting `http.token`. Needed when it is set, and always beyond loopback."}
  parameters:
    name: {name: name, in: path, required: true, schema: {type: string}}
    ifMatch: {name: If-Match, in: header, description: "412 unless the pattern has this `ETag`", schema: {type: string}}
    ifNoneMatch: {name: If-None-Match, in: header, description: "With `*`, 412 if the pattern exists", schema: {type: string}}
    last: {name: last, in: query, description: How many earlier records to begin with, schema: {type: integer, minimum: 0, maximum: 200, default: 50}}
    records:
      name: records
      in: query
      description: How many of the newest offsets to read, shared among the input topics
      schema: {type: integer, minimum: 0, maximum: 500000, default: 10000}
  requestBodies:
    Text:
      required: true
      content:
        application/json:
          schema: {type: object, required: [text], additionalProperties: false, properties: {text: {type: string, description: PATTERN ...}}}
  responses:
    Pattern: {description: The pattern, headers: {ETag: {schema: {type: string}}}, content: {application/json: {schema: {$ref: "#/components/schemas/Pattern"}}}}
    Weather: {description: The weather, content: {application/json: {schema: {$ref: "#/components/schemas/Weather"}}}}
    Refused: {description: The request was refused, content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
  schemas:
    Refusal:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Error"}
    Error:
      type: object
      required: [code, message]
      properties:
        code: {type: string, enum: [bad_request, invalid_pattern, unauthorized, token_not_set, cross_site, unknown_host, read_only, not_allowed, not_found, method_not_allowed, conflict, precondition_failed, too_large, busy, internal, unavailable]}
        message: {type: string}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
    Problem:
      type: object
      required: [severity, message, help, span, line, column]
      properties:
        severity: {type: string, enum: [error, warning]}
        message: {type: string}
        help: {type: [string, "null"], description: "A way out"}
        span: {anyOf: [{$ref: "#/components/schemas/Span"}, {type: "null"}], description: "Null when the place is in another pattern or a file"}
        line: {type: [integer, "null"], description: "From 1"}
        column: {type: [integer, "null"], description: "In characters, from 1"}
    Span:
      type: object
      required: [start, end]
      properties:
        start: {type: integer, description: "In bytes of UTF-8, from 0"}
        end: {type: integer}
    Application:
      type: object
      required: [id, version, instance, ready, problems, figures_as_of, counted_since, catalog_version, dead_letter_topic, read_only, demo]
      properties:
        id: {type: string}
        version: {type: string, description: "The release of sequela"}
        instance: {type: string, description: "The one that answers"}
        ready: {type: boolean}
        catalog_version: {type: [integer, "null"]}
        problems:
          type: array
          items:
            type: object
            required: [kind, message]
            properties:
              kind: {type: string, description: "Such as kafka_unreachable or topic_missing. docs/api.md lists them"}
              message: {type: string}
        figures_as_of: {type: [string, "null"], description: "Set while Kafka is out of reach, and so all figures are old"}
        counted_since:
          type: object
          description: "Each instance counts from its own start. These are the first and the last of those starts"
          required: [earliest, latest]
          properties: {earliest: {type: string}, latest: {type: string}}
        dead_letter_topic: {type: string}
        read_only: {type: boolean}
        demo: {type: boolean}
    Weather:
      type: object
      required: [wind, sun]
      properties:
        wind: {type: integer, description: "From 0 to 100"}
        sun: {type: integer, description: "From 0 to 100"}
    Patterns:
      type: object
      required: [patterns, total, totals]
      properties:
        patterns: {type: array, items: {$ref: "#/components/schemas/Pattern"}}
        total: {type: integer, description: "How many the search finds"}
        totals: {$ref: "#/components/schemas/Totals"}
    Totals:
      type: object
      required: [patterns, running, events_per_second, matches_per_second, search_steps_per_second, costliest, state_bytes, disk_bytes]
      properties:
        disk_bytes: {type: integer}
        search_steps_per_second: {type: number}
        costliest: {type: [string, "null"], description: "The pattern whose searches do the most work now"}
        patterns: {type: integer}
        running: {type: integer}
        events_per_second: {type: number}
        matches_per_second: {type: number}
        state_bytes: {type: integer}
    Pattern:
      type: object
      required: [name, text, etag, origin, status, reason, waiting_for, warm_up, withheld, disk_bytes, work_share, labels, instances, keys, inputs, sinks, topics, matches, matches_per_second,
        search_steps_per_second, suppressed, key_resets, type_mismatches, data_mismatches, state_entries, state_bytes,
        clock, clock_lag_seconds, latency]
      properties:
        name: {type: string}
        text: {type: string}
        etag: {type: string, description: "As in the header `ETag`. It changes with the text"}
        origin: {type: string, enum: [file, api]}
        status: {type: string, enum: [running, starting, warming, stopped]}
        warm_up: {anyOf: [{$ref: "#/components/schemas/WarmUp"}, {type: "null"}]}
        withheld: {type: integer, description: "Matches that could have been false, as part of their history is missing"}
        reason: {type: [string, "null"], description: "Why it is stopped"}
        waiting_for: {type: array, items: {$ref: "#/components/schemas/Wait"}}
        instances: {type: array, items: {type: string}, description: "Those that run it"}
        labels: {type: object, additionalProperties: {type: string}}
        keys: {type: array, items: {type: string}, description: "The names of its PARTITION BY keys"}
        inputs: {type: array, items: {type: string}}
        sinks: {type: array, items: {type: string}}
        topics: {type: array, items: {type: string}, description: "Those that its sinks write"}
        matches: {type: integer}
        matches_per_second: {type: number}
        suppressed: {type: integer}
        key_resets: {type: integer}
        search_steps_per_second: {type: number, description: "The work of its searches: stored events tried, and matches built"}
        work_share: {type: [number, "null"], description: "Its part of the search steps of all patterns, from 0 to 1"}
        type_mismatches: {type: integer}
        data_mismatches: {type: array, items: {$ref: "#/components/schemas/Mismatch"}}
        state_entries: {type: integer}
        disk_bytes: {type: integer, description: "State that is on disk. `state_bytes` is what is in memory"}
        state_bytes: {type: integer}
        clock: {type: [string, "null"], description: "Null if it needs no order, or has not started"}
        clock_lag_seconds: {type: [number, "null"]}
        latency: {$ref: "#/components/schemas/Latency"}
        warnings: {type: array, items: {$ref: "#/components/schemas/Problem"}, description: "Only in the answer to PUT"}
    WarmUp:
      type: object
      required: [phase, progress, withholds_until]
      properties:
        phase: {type: string, enum: [queued, reading, withholding]}
        progress: {type: number, description: "The part of its history that it has read, from 0 to 1"}
        withholds_until: {type: [string, "null"], description: "In event time"}
    Wait:
      type: object
      description: "Something that holds a pattern's matches back"
      required: [kind, message, stream, partitions]
      properties:
        kind: {type: string, description: "Such as topic_missing or partition_silent. docs/api.md lists them"}
        message: {type: string}
        stream: {type: [string, "null"]}
        partitions: {type: array, items: {type: integer}}
    Held:
      type: object
      description: "The patterns that wait for an input"
      required: [count, names]
      properties:
        count: {type: integer}
        names: {type: array, items: {type: string}, description: "The first ten"}
    Mismatch:
      type: object
      description: "One way in which a pattern and its data don't fit. docs/debugging.md lists the kinds"
      required: [kind, field, count, message]
      properties:
        kind: {type: string}
        field: {type: string, description: "Empty if it concerns none"}
        count: {type: integer}
        message: {type: string, description: "What happened the first time, and the cure"}
    Latency:
      type: object
      required: [sum_seconds, count]
      properties:
        sum_seconds: {type: number, description: "From the times of its matches until they were committed"}
        count: {type: integer}
    Plan:
      type: object
      required: [pattern, logical, physical, notes]
      properties:
        pattern: {type: string}
        logical: {$ref: "#/components/schemas/Operator"}
        physical: {$ref: "#/components/schemas/Operator"}
        notes: {type: array, items: {type: string}}
        counted_since: {type: [string, "null"], description: "Of live counts: the last change of the catalog, or move of a task"}
    Operator:
      type: object
      required: [operator, detail, inputs]
      properties:
        operator: {type: string}
        detail: {type: array, items: {type: string}}
        rows: {type: [integer, "null"], description: "The rows that it has put out, where they are counted"}
        inputs: {type: array, items: {$ref: "#/components/schemas/Operator"}}
    Validation:
      type: object
      required: [valid, name, exists, problems, plan]
      properties:
        valid: {type: boolean}
        name: {type: [string, "null"]}
        exists: {type: boolean, description: "Whether a pattern has this name"}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
        plan: {anyOf: [{$ref: "#/components/schemas/Plan"}, {type: "null"}]}
    Input:
      type: object
      required: [events, unreadable, from, to]
      properties:
        events: {type: integer}
        unreadable: {type: integer, description: "Records"}
        from: {type: [string, "null"], description: "Every partition was read from this time on"}
        to: {type: [string, "null"]}
    DryRun:
      type: object
      required: [input, total, matches, plan, data_mismatches, against_saved]
      properties:
        data_mismatches: {type: array, items: {$ref: "#/components/schemas/Mismatch"}}
        against_saved: {anyOf: [{$ref: "#/components/schemas/Difference"}, {type: "null"}], description: "Null unless the text is an edit of a saved pattern"}
        input: {$ref: "#/components/schemas/Input"}
        total: {type: integer}
        matches: {type: array, items: {$ref: "#/components/schemas/TrialMatch"}, description: "The newest 100, newest first"}
        plan: {$ref: "#/components/schemas/Plan"}
    Difference:
      type: object
      required: [gained, lost, reworded, same]
      properties:
        gained: {$ref: "#/components/schemas/TrialMatches"}
        lost: {$ref: "#/components/schemas/TrialMatches"}
        reworded: {type: integer, description: "Matches of the same events, with another record"}
        same: {type: integer}
    TrialMatches:
      type: object
      required: [total, matches]
      properties:
        total: {type: integer}
        matches: {type: array, items: {$ref: "#/components/schemas/TrialMatch"}, description: "The newest 100, newest first"}
    TrialMatch:
      type: object
      required: [time, key, value, events]
      properties:
        time: {type: string}
        key: {type: [string, "null"]}
        value: {description: "As JSON. Past 64 KiB, the start of that as text"}
        events: {$ref: "#/components/schemas/BoundEvents"}
    BoundEvents: {type: array, items: {$ref: "#/components/schemas/BoundEvent"}, description: "In the order of time. Of more than 50, the first and the last 25"}
    BoundEvent:
      type: object
      required: [variable, time, value]
      properties:
        variable: {type: string}
        time: {type: string}
        value: {description: "As JSON. Past 64 KiB, the start of that as text"}
    Why:
      type: object
      required: [input, stopped, waiting_for, text, report]
      properties:
        stopped: {type: [string, "null"], description: "Why the pattern is stopped"}
        waiting_for: {type: array, items: {$ref: "#/components/schemas/Wait"}}
        input: {$ref: "#/components/schemas/Input"}
        text: {type: string, description: "As `sequela why` prints it"}
        report: {type: object, description: "As `sequela why --format json` prints it"}
    Match:
      type: object
      required: [id, time, key, value, topic, partition, offset]
      properties:
        id: {type: [string, "null"]}
        time: {type: [string, "null"]}
        key: {type: [string, "null"]}
        value: {description: "As JSON. Past 64 KiB, the start of that as text"}
        topic: {type: string}
        partition: {type: integer}
        offset: {type: integer}
    DeadLetters:
      type: object
      required: [letters, total, newer, older, counts, unsearched_offsets]
      properties:
        letters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
        total: {type: integer, description: "How many pass the filters"}
        newer: {type: integer, description: "How many of those come before this page"}
        older: {type: [string, "null"], description: "The `before` of the next page"}
        counts:
          type: array
          description: "Of all that were searched, whatever the filters"
          items:
            type: object
            required: [stream, reason, count]
            properties: {stream: {type: [string, "null"]}, reason: {type: [string, "null"]}, count: {type: integer}}
        unsearched_offsets: {type: integer, description: "Those before the newest `records`"}
    DeadLetter:
      type: object
      required: [reason, message, stream, source, time, key, value, topic, partition, offset]
      properties:
        reason: {type: [string, "null"]}
        message: {type: [string, "null"]}
        stream: {type: [string, "null"], description: "The stream of its source's topic, or else that topic"}
        source: {anyOf: [{$ref: "#/components/schemas/Source"}, {type: "null"}]}
        time: {type: [string, "null"]}
        key: {type: [string, "null"]}
        value: {type: [string, "null"], description: "As text, and at most 64 KiB of it"}
        topic: {type: string}
        partition: {type: integer}
        offset: {type: integer}
    Source:
      type: object
      required: [topic, partition, offset]
      properties:
        topic: {type: string}
        partition: {type: [integer, "null"]}
        offset: {type: [integer, "null"]}
    Stream:
      type: object
      required: [name, topic, format, fed_by_patterns, time, lateness_seconds, fields, readers, writers, missing, events,
        events_per_second, late, keyless, dead_letters, lag_records, watermark]
      properties:
        name: {type: string}
        topic: {type: [string, "null"], description: "Null inside a flow"}
        format: {type: string, enum: [json, avro, protobuf, json-schema, text]}
        fed_by_patterns: {type: boolean}
        time: {type: string, description: "Where the time of an event comes from, in words"}
        lateness_seconds: {type: number}
        fields: {type: array, items: {$ref: "#/components/schemas/Field"}, description: "Those that are declared, or that patterns read"}
        readers: {type: integer}
        writers: {type: integer}
        missing: {type: boolean, description: "Whether its topic is waited for"}
        events: {type: integer}
        events_per_second: {type: number}
        late: {type: integer}
        keyless: {type: integer}
        dead_letters: {type: integer}
        lag_records: {type: integer}
        watermark: {type: [string, "null"]}
    Field:
      type: object
      required: [name, type]
      properties:
        name: {type: string}
        type: {type: [string, "null"]}
    Sample:
      type: object
      required: [fields, events]
      properties:
        fields: {type: array, items: {$ref: "#/components/schemas/Field"}}
        events: {type: array, items: {$ref: "#/components/schemas/SampleEvent"}}
    SampleEvent:
      type: object
      required: [partition, offset, time, value, error]
      properties:
        partition: {type: integer}
        offset: {type: integer}
        time: {type: [string, "null"]}
        value: {description: "As JSON. Past 64 KiB, the start of that as text"}
        error: {type: [string, "null"], description: "Why the record is unreadable"}
    Topology:
      type: object
      required: [tasks, instances, partitions, missing_topics]
      properties:
        missing_topics:
          type: array
          items:
            type: object
            required: [topic, holds]
            properties: {topic: {type: string}, holds: {$ref: "#/components/schemas/Held"}}
        tasks: {type: integer, description: "How many the application has"}
        instances: {type: array, items: {$ref: "#/components/schemas/Instance"}}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}
    Instance:
      type: object
      required: [id, version, ready, silent, memory_budget_bytes, disk_budget_bytes, started, silent_seconds, catalog_version, reload_error, tasks]
      properties:
        id: {type: string}
        version: {type: string}
        ready: {type: boolean}
        silent: {type: boolean, description: "Whether its report is overdue. Its figures then count in no sum"}
        memory_budget_bytes: {type: integer}
        disk_budget_bytes: {type: integer, description: "0 without a disk"}
        started: {type: string}
        silent_seconds: {type: number, description: "The age of its figures"}
        catalog_version: {type: integer}
        reload_error: {type: [string, "null"], description: "Why its pattern or table files were not loaded"}
        tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}
    Task:
      type: object
      required: [task, restored, state_bytes, disk_bytes, waiting_events, shuffle_lag_records]
      properties:
        task: {type: integer}
        restored: {type: [number, "null"], description: "From 0 to 1 while it restores"}
        state_bytes: {type: integer}
        disk_bytes: {type: integer}
        waiting_events: {type: integer}
        shuffle_lag_records: {type: integer}
    Partition:
      type: object
      required: [stream, topic, partition, task, instance, lag_records, watermark, watermark_lag_seconds, idle, paused,
        state, holds_clock, holds]
      properties:
        stream: {type: string}
        topic: {type: string}
        partition: {type: integer}
        task: {type: integer}
        instance: {type: string}
        lag_records: {type: integer}
        watermark: {type: [string, "null"]}
        watermark_lag_seconds: {type: [number, "null"]}
        idle: {type: boolean}
        paused: {type: boolean}
        state: {type: string, enum: [halted, paused, idle, silent, busy], description: "A silent one has no events, but is not idle"}
        holds_clock: {type: boolean, description: "Whether a pattern waits for it"}
        holds: {$ref: "#/components/schemas/Held"}
