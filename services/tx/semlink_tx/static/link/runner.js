// Keeps one request in flight, so replies arrive in the order asked and a newer one is never overwritten.

export class Runner {
  #jobs = [];
  #done = new Map();
  #busy = false;
  #turns = 0;
  #lastTurns = new Map();

  /** `run(job)` does a job and never throws. `onProgress(pending)` is told the jobs that are still to do. */
  constructor(run, onProgress) {
    this.run = run;
    this.onProgress = onProgress;
  }

  /**
   * Replaces the wanted jobs. One whose `key` is the last done for its `name` is not repeated, and one that
   * was replaced before its turn is never done.
   */
  want(jobs) {
    this.#jobs = jobs;
    this.onProgress(this.#pending());
    this.#drain();
  }

  /** The one that has waited longest goes first, so that all keep up while a slider moves. */
  #pending() {
    const lastTurn = (job) => this.#lastTurns.get(job.name) ?? 0;
    return this.#jobs.filter((job) => this.#done.get(job.name) !== job.key).sort((a, b) => lastTurn(a) - lastTurn(b));
  }

  async #drain() {
    if (this.#busy) return;
    this.#busy = true;
    for (let job; (job = this.#pending()[0]); ) {
      this.#done.delete(job.name);
      this.#lastTurns.set(job.name, ++this.#turns);
      await this.run(job);
      this.#done.set(job.name, job.key);
      this.onProgress(this.#pending());
    }
    this.#busy = false;
  }
}
