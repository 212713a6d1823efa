CREATE SCHEMA agent_queue;
CREATE TABLE agent_queue.events (
    project text NOT NULL,
    seq bigint NOT NULL,
    body json NOT NULL
);
CREATE TABLE agent_queue.migrations (
    number integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now()
);
CREATE TABLE agent_queue.projects (
    name text NOT NULL,
    origin json,
    format integer NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    ledger json DEFAULT '{}'::json NOT NULL
);
CREATE TABLE agent_queue.receipts (
    project text NOT NULL,
    revision bigint NOT NULL,
    token text NOT NULL
);
CREATE TABLE agent_queue.tasks (
    project text NOT NULL,
    id bigint NOT NULL,
    revision bigint NOT NULL,
    archived boolean NOT NULL,
    body json NOT NULL
);
INSERT INTO agent_queue.events VALUES ('shop', 1, '{"seq":1,"at":1798722354.806048,"kind":"added","task":1,"actor":"sync","detail":"Add the model"}');
INSERT INTO agent_queue.events VALUES ('shop', 2, '{"seq":2,"at":1798722354.806048,"kind":"added","task":2,"actor":"sync","detail":"Add the café route"}');
INSERT INTO agent_queue.events VALUES ('shop', 3, '{"seq":3,"at":1798722354.806048,"kind":"added","task":3,"actor":"sync","detail":"Break the check"}');
INSERT INTO agent_queue.events VALUES ('shop', 4, '{"seq":4,"at":1798722354.806048,"kind":"added","task":4,"actor":"sync","detail":"Ship"}');
INSERT INTO agent_queue.events VALUES ('shop', 5, '{"seq":5,"at":1798722354.806048,"kind":"added","task":5,"actor":"sync","detail":"Write the notes"}');
INSERT INTO agent_queue.events VALUES ('shop', 6, '{"seq":6,"at":1798722354.806048,"kind":"added","task":6,"actor":"sync","detail":"Tell the team"}');
INSERT INTO agent_queue.events VALUES ('shop', 7, '{"seq":7,"at":1798722354.806048,"kind":"held","task":6,"actor":"sync","detail":"its mark is [-], which tools read differently"}');
INSERT INTO agent_queue.events VALUES ('shop', 8, '{"seq":8,"at":1798722355.069312,"kind":"claimed","task":1,"actor":"a1"}');
INSERT INTO agent_queue.events VALUES ('shop', 9, '{"seq":9,"at":1798722355.738709,"kind":"merge_requested","task":1,"actor":"a1","detail":"agent-queue/1-add-the-model"}');
INSERT INTO agent_queue.events VALUES ('shop', 10, '{"seq":10,"at":1798722356.465477,"kind":"completed","task":1,"actor":"a1","detail":"d326e992a1917c848b389e50c35b2d7ebcd0671e"}');
INSERT INTO agent_queue.events VALUES ('shop', 11, '{"seq":11,"at":1798722356.811074,"kind":"claimed","task":3,"actor":"a1"}');
INSERT INTO agent_queue.events VALUES ('shop', 12, '{"seq":12,"at":1798722357.135175,"kind":"merge_requested","task":3,"actor":"a1","detail":"agent-queue/3-break-the-check"}');
INSERT INTO agent_queue.events VALUES ('shop', 13, '{"seq":13,"at":1798722358.507031,"kind":"check_failed","task":3,"actor":"a1","detail":"the check failed on top of main"}');
INSERT INTO agent_queue.events VALUES ('shop', 14, '{"seq":14,"at":1798722358.507031,"kind":"failed","task":3,"actor":"a1","detail":"the check failed on top of main"}');
INSERT INTO agent_queue.events VALUES ('shop', 15, '{"seq":15,"at":1798722358.944194,"kind":"claimed","task":2,"actor":"a2"}');
INSERT INTO agent_queue.events VALUES ('shop', 16, '{"seq":16,"at":1798722359.343801,"kind":"released","task":2,"actor":"a2"}');
INSERT INTO agent_queue.events VALUES ('shop', 17, '{"seq":17,"at":1798722359.572028,"kind":"claimed","task":2,"actor":"a2"}');
INSERT INTO agent_queue.events VALUES ('shop', 18, '{"seq":18,"at":1798722359.960304,"kind":"added","task":7,"actor":"operator","detail":"Audit the API"}');
INSERT INTO agent_queue.events VALUES ('shop', 19, '{"seq":19,"at":1798722359.960304,"kind":"added","task":8,"actor":"operator","detail":"reader: Audit the API"}');
INSERT INTO agent_queue.events VALUES ('shop', 20, '{"seq":20,"at":1798722360.400863,"kind":"added","task":9,"actor":"operator","detail":"Dropped"}');
INSERT INTO agent_queue.events VALUES ('shop', 21, '{"seq":21,"at":1798722360.570396,"kind":"cancelled","task":9,"actor":"operator"}');
INSERT INTO agent_queue.events VALUES ('shop', 22, '{"seq":22,"at":1798722360.699136,"kind":"added","task":10,"actor":"operator","detail":"Dropped too"}');
INSERT INTO agent_queue.events VALUES ('shop', 23, '{"seq":23,"at":1798722360.790727,"kind":"cancelled","task":10,"actor":"operator"}');
INSERT INTO agent_queue.events VALUES ('shop', 24, '{"seq":24,"at":1798722360.96371,"kind":"breaker_opened","actor":"codex","detail":"tripped by hand"}');
INSERT INTO agent_queue.events VALUES ('shop', 25, '{"seq":25,"at":1798722361.091046,"kind":"assigned","task":5,"actor":"operator","detail":"a3"}');
INSERT INTO agent_queue.events VALUES ('shop', 26, '{"seq":26,"at":1798722361.144602,"kind":"priority","task":5,"actor":"operator","detail":"9"}');
INSERT INTO agent_queue.migrations VALUES (1, '2026-12-31 13:05:54.199991+00');
INSERT INTO agent_queue.projects VALUES ('shop', '{"path":"tmp/example/postgres/shop-origin","root":"9586363a24ffa206c4fe22d1569257f9c88f8ff8"}', 1, 29, '{"id":"82fa1f6fb3b3","revision":29,"last_task":10,"last_event":26,"last_landing":2,"landings":{"1":{"branch":"agent-queue/1-add-the-model","head":"ea16a3297473e16764bef670297ec982e91a36b1","route":{"target":"main","remote":"origin","check":"! grep . bad*"},"id":1,"host":"laptop","clone":"laptop/8f15476c","ref":"refs/agent-queue/work/82fa1f6fb3b3/1-1798722355632-ea16a3297473e16764bef670297ec982e91a36b1","task":1,"token":"3b68a24246d0ac46","result":"Added it.","delete_branch":true,"status":"merged","requested_at":1798722355.738709,"finished_at":1798722356.465477,"base":"7ec420b9f4ea9a01ca7cea75a0e7c5d556ad1dd1","commit":"d326e992a1917c848b389e50c35b2d7ebcd0671e","ticked":[1],"seconds":{"wait":0.432,"fetch":0.081,"rebase":0.093,"check":0.012,"push":0.061},"delivered":true},"2":{"branch":"agent-queue/3-break-the-check","head":"416dfe42b2af108bc4c9651ce44a92578f6d156f","route":{"target":"main","remote":"origin","check":"! grep . bad*"},"id":2,"host":"laptop","clone":"laptop/8f15476c","ref":"refs/agent-queue/work/82fa1f6fb3b3/3-1798722357077-416dfe42b2af108bc4c9651ce44a92578f6d156f","task":3,"token":"965bc2bf9f89716d","delete_branch":true,"status":"check_failed","requested_at":1798722357.135175,"finished_at":1798722358.507031,"base":"d326e992a1917c848b389e50c35b2d7ebcd0671e","log":"/tmp/example/postgres/queues/shop/logs/task-3-check-2.log","tail":"a bug","seconds":{"wait":0.902,"fetch":0.251,"rebase":0.142,"check":0.057},"delivered":true}},"verdicts":[{"commit":"d326e992a1917c848b389e50c35b2d7ebcd0671e","check":"! grep . bad*","passed":true,"at":1798722356.465477,"clone":"laptop/8f15476c"}],"breakers":{"codex":{"open_until":1798722660.96371,"reason":"tripped by hand"}},"task_files":{"tasks.md":{"digest":"e97b3b9f","branch":"main","commit":"7ec420b9f4ea9a01ca7cea75a0e7c5d556ad1dd1","done_keys":["old"]}},"archived":{"cancelled":1}}');
INSERT INTO agent_queue.receipts VALUES ('shop', 1, 'ab34bdcb62157f81');
INSERT INTO agent_queue.receipts VALUES ('shop', 2, 'e5035a6f7b4ff358');
INSERT INTO agent_queue.receipts VALUES ('shop', 3, '5e87902536209fd6');
INSERT INTO agent_queue.receipts VALUES ('shop', 4, 'ac7eac6a5e7244b6');
INSERT INTO agent_queue.receipts VALUES ('shop', 5, '1bf1bff21308b559');
INSERT INTO agent_queue.receipts VALUES ('shop', 6, '6c2115f008f5be34');
INSERT INTO agent_queue.receipts VALUES ('shop', 7, '2d447f5928234150');
INSERT INTO agent_queue.receipts VALUES ('shop', 8, '3285c16e5b519da8');
INSERT INTO agent_queue.receipts VALUES ('shop', 9, '07edb281024a6ff2');
INSERT INTO agent_queue.receipts VALUES ('shop', 10, '5e3b5241f4cd304f');
INSERT INTO agent_queue.receipts VALUES ('shop', 11, '5b2854b3f97702a3');
INSERT INTO agent_queue.receipts VALUES ('shop', 12, '8f668ae49af7c471');
INSERT INTO agent_queue.receipts VALUES ('shop', 13, '62bd591cebdaab49');
INSERT INTO agent_queue.receipts VALUES ('shop', 14, 'c60f4f93833fe904');
INSERT INTO agent_queue.receipts VALUES ('shop', 15, 'd82851fa4f651658');
INSERT INTO agent_queue.receipts VALUES ('shop', 16, '38a7cf37d2aa3c84');
INSERT INTO agent_queue.receipts VALUES ('shop', 17, '3030c39edaea919e');
INSERT INTO agent_queue.receipts VALUES ('shop', 18, 'b027d77a3c762a19');
INSERT INTO agent_queue.receipts VALUES ('shop', 19, 'dff2490733ffff68');
INSERT INTO agent_queue.receipts VALUES ('shop', 20, 'abe530c1497ffa22');
INSERT INTO agent_queue.receipts VALUES ('shop', 21, 'ed263db0d19c4d1c');
INSERT INTO agent_queue.receipts VALUES ('shop', 22, '7a69a46b16f854ad');
INSERT INTO agent_queue.receipts VALUES ('shop', 23, '90f315eaf0497579');
INSERT INTO agent_queue.receipts VALUES ('shop', 24, 'a2c98a54cb0634a4');
INSERT INTO agent_queue.receipts VALUES ('shop', 25, '7ab0f135d25b710b');
INSERT INTO agent_queue.receipts VALUES ('shop', 26, '61de94bdbc68b905');
INSERT INTO agent_queue.receipts VALUES ('shop', 27, '5cce6ae625dfea48');
INSERT INTO agent_queue.receipts VALUES ('shop', 28, '95826f7d72702379');
INSERT INTO agent_queue.receipts VALUES ('shop', 29, '22c39e1a5963a681');
INSERT INTO agent_queue.tasks VALUES ('shop', 4, 2, false, '{"id":4,"title":"Ship","position":4,"created_at":1798722354.806048,"updated_at":1798722354.806048,"tags":["api"],"depends_on":[1],"source":{"file":"tasks.md","line":6,"anchor":{"title":"Ship","context":"bb9ed83f"},"digest":"8e495a35","depends_on":[1],"clone":"laptop/8f15476c"},"goal":true}');
INSERT INTO agent_queue.tasks VALUES ('shop', 6, 2, false, '{"id":6,"title":"Tell the team","position":6,"created_at":1798722354.806048,"updated_at":1798722354.806048,"tags":["api"],"status":"held","reason":"its mark is [-], which tools read differently","source":{"file":"tasks.md","line":8,"anchor":{"title":"Tell the team","context":"0c5478dd"},"digest":"0b4e1495","mark_held":true,"clone":"laptop/8f15476c"},"parent":4}');
INSERT INTO agent_queue.tasks VALUES ('shop', 1, 9, false, '{"id":1,"title":"Add the model","position":1.0,"created_at":1798722354.806048,"updated_at":1798722356.465477,"tags":["api"],"status":"completed","priority_level":8,"agent":"a1","branch":"agent-queue/1-add-the-model","worktree":".worktrees/task-1-3b68a2","source":{"file":"tasks.md","line":3,"anchor":{"title":"Add the model","context":"bb9ed83f","key":"model"},"digest":"0aa0fa18","clone":"laptop/8f15476c"},"completed_at":1798722356.465477,"result":"Added it.","commit":"d326e992a1917c848b389e50c35b2d7ebcd0671e","base":"7ec420b9f4ea9a01ca7cea75a0e7c5d556ad1dd1","clone":"laptop/8f15476c","pushed":"refs/agent-queue/work/82fa1f6fb3b3/1-1798722355632-ea16a3297473e16764bef670297ec982e91a36b1","last_token":"3b68a24246d0ac46"}');
INSERT INTO agent_queue.tasks VALUES ('shop', 3, 15, false, '{"id":3,"title":"Break the check","position":3.0,"created_at":1798722354.806048,"updated_at":1798722358.507031,"tags":["api"],"status":"failed","agent":"a1","branch":"agent-queue/3-break-the-check","worktree":".worktrees/task-3-965bc2","reason":"the check failed on top of main","source":{"file":"tasks.md","line":5,"anchor":{"title":"Break the check","context":"bb9ed83f"},"digest":"80298dd3","clone":"laptop/8f15476c"},"attempts":1,"base":"d326e992a1917c848b389e50c35b2d7ebcd0671e","clone":"laptop/8f15476c","pushed":"refs/agent-queue/work/82fa1f6fb3b3/3-1798722357077-416dfe42b2af108bc4c9651ce44a92578f6d156f","setback":{"kind":"check_failed","detail":"a bug","at":1798722358.507031}}');
INSERT INTO agent_queue.tasks VALUES ('shop', 2, 21, false, '{"id":2,"title":"Add the café route","position":2.0,"created_at":1798722354.806048,"updated_at":1798722359.572028,"description":"with paging","tags":["api"],"status":"in-progress","agent":"a2","branch":"agent-queue/2-add-the-caf-route","worktree":".worktrees/task-2-66fa25","source":{"file":"tasks.md","line":4,"anchor":{"title":"Add the café route","context":"bb9ed83f","detail":"54eb73ce"},"digest":"e296ff0b","clone":"laptop/8f15476c"},"files":["api.py"],"base":"d326e992a1917c848b389e50c35b2d7ebcd0671e","clone":"laptop/8f15476c","pushed":"refs/agent-queue/work/82fa1f6fb3b3/2-1798722359179-864bd80a7204d177cde80559ac7c70e81f622689","claim":{"token":"b4ed14959c531e13","agent":"a2","started_at":1798722359.572028,"lease":1800,"expires_at":1798724159.572028,"host":"laptop","clone":"laptop/8f15476c","request_id":"first"}}');
INSERT INTO agent_queue.tasks VALUES ('shop', 8, 22, false, '{"id":8,"title":"reader: Audit the API","position":8,"created_at":1798722359.960304,"updated_at":1798722359.960304,"parent":7,"needs_no_change":true,"role":"reader"}');
INSERT INTO agent_queue.tasks VALUES ('shop', 7, 22, false, '{"id":7,"title":"Audit the API","position":7,"created_at":1798722359.960304,"updated_at":1798722359.960304,"goal":true,"relay":{"token_budget":1000,"min_quality":0.7}}');
INSERT INTO agent_queue.tasks VALUES ('shop', 10, 26, false, '{"id":10,"title":"Dropped too","position":10.0,"created_at":1798722360.699136,"updated_at":1798722360.790727,"status":"cancelled","meta":{"k":"v"},"advice":{}}');
INSERT INTO agent_queue.tasks VALUES ('shop', 5, 29, false, '{"id":5,"title":"Write the notes","position":5.0,"created_at":1798722354.806048,"updated_at":1798722361.144602,"tags":["api"],"priority_level":9,"assigned_to":"a3","source":{"file":"tasks.md","line":7,"anchor":{"title":"Write the notes","context":"0c5478dd"},"digest":"89348d31","clone":"laptop/8f15476c"},"parent":4,"role":"reviewer","advice":{},"pinned":["assignment","priority"]}');
INSERT INTO agent_queue.tasks VALUES ('shop', 9, 29, true, '{"id":9,"title":"Dropped","position":9.0,"created_at":1798722360.400863,"updated_at":1798722360.570396,"status":"cancelled","meta":{"k":"v"},"advice":{}}');
ALTER TABLE ONLY agent_queue.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (project, seq);
ALTER TABLE ONLY agent_queue.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (number);
ALTER TABLE ONLY agent_queue.projects
    ADD CONSTRAINT projects_pkey PRIMARY KEY (name);
ALTER TABLE ONLY agent_queue.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (project, revision);
ALTER TABLE ONLY agent_queue.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (project, id);
CREATE INDEX tasks_project_archived_revision_idx ON agent_queue.tasks USING btree (project, archived, revision);
ALTER TABLE ONLY agent_queue.events
    ADD CONSTRAINT events_project_fkey FOREIGN KEY (project) REFERENCES agent_queue.projects(name) ON DELETE CASCADE;
ALTER TABLE ONLY agent_queue.receipts
    ADD CONSTRAINT receipts_project_fkey FOREIGN KEY (project) REFERENCES agent_queue.projects(name) ON DELETE CASCADE;
ALTER TABLE ONLY agent_queue.tasks
    ADD CONSTRAINT tasks_project_fkey FOREIGN KEY (project) REFERENCES agent_queue.projects(name) ON DELETE CASCADE;
