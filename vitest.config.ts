import { defineConfig } from 'vitest/config';

const HUNGRY = ['test/system/{package,released,busy-hosts}.test.ts'];

// Each starts many daemons, floods one, or sits through a real outage. Together they take as long as all the rest.
const SLOW = [
  'test/actors/{memory,shortages}.test.ts',
  'test/api/{fairness,readiness}.test.ts',
  'test/daemon/{failures,limits,proxies,rotation}.test.ts',
  'test/quorum/{connected,disasters,embedded-voters,example,rollouts,store}.test.ts',
  'test/library/{crowds,workers}.test.ts',
  'test/manual/guide.test.ts',
  'test/sim/messages.test.ts',
  'test/storage/{bit-flips,migration}.test.ts',
];

const system = (nodes: number, files: string, maxWorkers: number) => ({
  extends: true as const,
  test: {
    name: `system-${nodes}`,
    include: [files],
    exclude: HUNGRY,
    provide: { nodes },
    globalSetup: 'test/system/requirements.ts',
    maxWorkers,
    sequence: { groupOrder: nodes },
    testTimeout: 240_000,
  },
});

// The timeouts only end a hang. No test asserts how fast this machine is.
export default defineConfig({
  test: {
    // Most of the tests on real processes are waiting.
    maxWorkers: 3,
    // The build is loaded by Node itself. Through Vite's module runner the simulator is far slower.
    server: { deps: { external: [/\/dist\//] } },
    setupFiles: 'test/support/home.ts',
    testTimeout: 120_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 40_000, interval: 25 } },
    projects: [
      { extends: true, test: { name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/system/**', ...SLOW] } },
      { extends: true, test: { name: 'slow', include: SLOW } },
      // Installing, compiling and hashing would starve the lab's daemons, so these run apart from them.
      {
        extends: true,
        test: {
          name: 'system-hungry',
          include: HUNGRY,
          maxWorkers: 1,
          sequence: { groupOrder: 1 },
          hookTimeout: 600_000,
        },
      },
      // These mostly wait, each in a lab of its own.
      system(5, 'test/system/**/*.test.ts', 3),
      // At 16, most nodes know a member only by hearsay. So many daemons need the machine to themselves.
      system(16, 'test/system/any-size/*.test.ts', 1),
    ],
  },
});
