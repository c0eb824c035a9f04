/** What every actor's thread is started with. The host's own flags are not ours, and a small nursery saves memory. */
export const THREAD_OPTIONS = { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 3 } };
