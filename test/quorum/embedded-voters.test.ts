import { quorumContract } from './contract.js';
import { onVoters } from './voters.js';

quorumContract(onVoters);
