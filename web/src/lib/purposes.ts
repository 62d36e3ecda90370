// Why an attempt was made, in words.
import type { Purpose } from "../api/types";

export const purposes: Record<Purpose, { name: string; why: string }> = {
  first: { name: "First attempt", why: "" },
  quick: { name: "Alone, quickly", why: "to confirm the failure in a cheaper context" },
  alone: { name: "Alone", why: "to confirm the failure" },
  replay: { name: "Replay", why: "after the cases that came before it" },
  exclusive: { name: "With the GPU to itself", why: "to rule out contention" },
  diagnosis: { name: "Diagnosis", why: "under compute-sanitizer, to find the fault" },
};
