-- A queue as it was before an upgrade of its format.
CREATE TABLE agent_queue.copies (
    project text NOT NULL REFERENCES agent_queue.projects ON DELETE CASCADE,
    format integer NOT NULL,
    id bigint NOT NULL,  -- of the task, or 0 for the ledger
    archived boolean NOT NULL,
    body json NOT NULL,
    PRIMARY KEY (project, format, id)
);
