// A trial's name and state, as the page shows them.

const FINAL_TONES = { done: "good", cancelled: "warn", failed: "bad" };

export const isFinal = (trial) => trial.state in FINAL_TONES;

export const titleOf = (trial) => trial.name || `Trial ${trial.id}`;

export const badgeClass = (trial) => `badge ${FINAL_TONES[trial.state] ?? ""}`;
