/** What every actor's thread is started with. */
export const THREAD_OPTIONS = {
  // The host's own flags are not ours. The warning would be for `measureMemory`.
  execArgv: ['--disable-warning=ExperimentalWarning'],
  // A small nursery saves memory.
  resourceLimits: { maxYoungGenerationSizeMb: 3 },
};
