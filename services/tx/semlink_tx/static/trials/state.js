// A trial's name, path and state, as the page shows them.

const FINAL_TONES = { done: "good", cancelled: "warn", failed: "bad" };

export const isFinal = (trial) => trial.state in FINAL_TONES;

export const titleOf = (trial) => trial.name || `Trial ${trial.id}`;

export const pathOf = (id) => `/trials/${encodeURIComponent(id)}`;

export const badgeClass = (trial) => `badge ${FINAL_TONES[trial.state] ?? ""}`;
