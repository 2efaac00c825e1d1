// The API's types. `npm run lint` generates them from the OpenAPI document, so the type checker
// holds the console to it.

import type { components } from "sequela-api";

type Schemas = components["schemas"];

export type Application = Schemas["Application"];
export type BoundEvent = Schemas["BoundEvent"];
export type DeadLetter = Schemas["DeadLetter"];
export type DeadLetters = Schemas["DeadLetters"];
export type DryRun = Schemas["DryRun"];
export type Held = Schemas["Held"];
export type Input = Schemas["Input"];
export type Instance = Schemas["Instance"];
export type Match = Schemas["Match"];
export type Mismatch = Schemas["Mismatch"];
export type Operator = Schemas["Operator"];
export type Partition = Schemas["Partition"];
export type Pattern = Schemas["Pattern"];
export type Patterns = Schemas["Patterns"];
export type Plan = Schemas["Plan"];
export type Problem = Schemas["Problem"];
export type Sample = Schemas["Sample"];
export type Stream = Schemas["Stream"];
export type Task = Schemas["Task"];
export type Topology = Schemas["Topology"];
export type TrialMatch = Schemas["TrialMatch"];
export type Validation = Schemas["Validation"];

/** One showing of a page. */
export interface Visit {
  /** The parts of the address after the page's own name. */
  parts: string[];
  /** The part of the address after `?`. */
  query: URLSearchParams;
  /** Changes `query`, and the address with it, so that Back and a reload find it again. "" removes a name. */
  keepQuery: (change: Record<string, string>) => void;
  /** Kept up to date. */
  application: Application;
  /** Aborted when the page is left. */
  signal: AbortSignal;
}

export type Page = (visit: Visit) => Node[];
