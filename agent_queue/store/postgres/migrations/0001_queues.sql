CREATE TABLE agent_queue.projects (
    name text PRIMARY KEY,
    origin json,  -- how a clone recognises its repository's queue
    format integer NOT NULL,
    revision bigint NOT NULL DEFAULT 0,
    ledger json NOT NULL DEFAULT '{}'
);

-- json, since jsonb cannot hold every string.
CREATE TABLE agent_queue.tasks (
    project text NOT NULL REFERENCES agent_queue.projects ON DELETE CASCADE,
    id bigint NOT NULL,
    revision bigint NOT NULL,  -- of its last change, so that a reader fetches only what is new to it
    archived boolean NOT NULL,
    body json NOT NULL,
    PRIMARY KEY (project, id)
);
CREATE INDEX ON agent_queue.tasks (project, archived, revision);

CREATE TABLE agent_queue.events (
    project text NOT NULL REFERENCES agent_queue.projects ON DELETE CASCADE,
    seq bigint NOT NULL,
    body json NOT NULL,
    PRIMARY KEY (project, seq)
);

-- Who wrote each recent revision: the answer for a client that lost the reply to its commit.
CREATE TABLE agent_queue.receipts (
    project text NOT NULL REFERENCES agent_queue.projects ON DELETE CASCADE,
    revision bigint NOT NULL,
    token text NOT NULL,
    PRIMARY KEY (project, revision)
);
