// Keeps one request in flight, so replies arrive in the order asked and a newer one is never overwritten.

export class Runner {
  #jobs = [];
  #done = new Map();
  #busy = false;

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

  #pending() {
    return this.#jobs.filter((job) => this.#done.get(job.name) !== job.key);
  }

  async #drain() {
    if (this.#busy) return;
    this.#busy = true;
    for (let job; (job = this.#pending()[0]); ) {
      this.#done.delete(job.name);
      await this.run(job);
      this.#done.set(job.name, job.key);
      this.onProgress(this.#pending());
    }
    this.#busy = false;
  }
}
