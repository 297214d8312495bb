// Reads [{statement, parameters}], and prints for each what Neo4j's linter says of it in Cypher 5 and in Cypher 25.
const { lintCypherQuery } = require('@neo4j-cypher/language-support');

const calls = JSON.parse(require('node:fs').readFileSync(0, 'utf8'));
const complaints = calls.map(({ statement, parameters }) =>
  ['CYPHER 5', 'CYPHER 25'].flatMap((defaultLanguage) =>
    lintCypherQuery(statement, { parameters: parameters ?? {}, defaultLanguage }).diagnostics.map(
      ({ message }) => `${defaultLanguage}: ${message}`,
    ),
  ),
);
console.log(JSON.stringify(complaints));
