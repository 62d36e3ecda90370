// Why an attempt was made, in words.
import type { Purpose } from "../api/types";

export const purposes: Record<Purpose, { name: string; why: string }> = {
  first: { name: "First attempt", why: "" },
  quick: { name: "Alone, quickly", why: "to confirm the failure in a cheaper context" },
  alone: { name: "Alone", why: "to learn whether merging made it fail" },
  replay: { name: "Replay", why: "after the cases that came before it" },
  exclusive: { name: "With the GPU to itself", why: "to learn whether crowding made it fail" },
  diagnosis: { name: "Diagnosis", why: "under compute-sanitizer, to find the fault" },
  retry: { name: "Retry", why: "in its own process" },
  explanation: { name: "Explanation", why: "in its own process; this changes no verdict" },
  end_check: { name: "Check of its end", why: "to see how its process ends" },
  closing: { name: "End of the session", why: "to finish what several processes began" },
};
