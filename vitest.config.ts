import { defineConfig } from 'vitest/config';

// The timeouts only end a hang. No test asserts how fast this machine is.
export default defineConfig({
  test: {
    // Most of the tests on real processes are waiting.
    maxWorkers: 3,
    testTimeout: 120_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 40_000, interval: 25 } },
    projects: [{ extends: true, test: { name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/system/**'] } }],
  },
});
