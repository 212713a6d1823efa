CREATE SCHEMA agent_queue;
CREATE TABLE agent_queue.copies (
    project text NOT NULL,
    format integer NOT NULL,
    id bigint NOT NULL,
    archived boolean NOT NULL,
    body json NOT NULL
);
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
INSERT INTO agent_queue.events VALUES ('shop', 1, '{"seq":1,"at":1798864887.383042,"kind":"added","task":1,"actor":"sync","detail":"Add the model"}');
INSERT INTO agent_queue.events VALUES ('shop', 2, '{"seq":2,"at":1798864887.383042,"kind":"added","task":2,"actor":"sync","detail":"Add the café route"}');
INSERT INTO agent_queue.events VALUES ('shop', 3, '{"seq":3,"at":1798864887.383042,"kind":"added","task":3,"actor":"sync","detail":"Break the check"}');
INSERT INTO agent_queue.events VALUES ('shop', 4, '{"seq":4,"at":1798864887.383042,"kind":"added","task":4,"actor":"sync","detail":"Ship"}');
INSERT INTO agent_queue.events VALUES ('shop', 5, '{"seq":5,"at":1798864887.383042,"kind":"added","task":5,"actor":"sync","detail":"Write the notes"}');
INSERT INTO agent_queue.events VALUES ('shop', 6, '{"seq":6,"at":1798864887.383042,"kind":"added","task":6,"actor":"sync","detail":"Tell the team"}');
INSERT INTO agent_queue.events VALUES ('shop', 7, '{"seq":7,"at":1798864887.383042,"kind":"held","task":6,"actor":"sync","detail":"its mark is [-], which tools read differently"}');
INSERT INTO agent_queue.events VALUES ('shop', 8, '{"seq":8,"at":1798864887.935946,"kind":"added","task":7,"actor":"operator","detail":"Audit the API"}');
INSERT INTO agent_queue.events VALUES ('shop', 9, '{"seq":9,"at":1798864887.935946,"kind":"added","task":8,"actor":"operator","detail":"reader: Audit the API"}');
INSERT INTO agent_queue.events VALUES ('shop', 10, '{"seq":10,"at":1798864888.481197,"kind":"added","task":9,"actor":"operator","detail":"Dropped"}');
INSERT INTO agent_queue.events VALUES ('shop', 11, '{"seq":11,"at":1798864888.88701,"kind":"cancelled","task":9,"actor":"operator"}');
INSERT INTO agent_queue.events VALUES ('shop', 12, '{"seq":12,"at":1798864889.422356,"kind":"claimed","task":1,"actor":"a1"}');
INSERT INTO agent_queue.events VALUES ('shop', 13, '{"seq":13,"at":1798864890.709525,"kind":"merge_requested","task":1,"actor":"a1","detail":"agent-queue/1-add-the-model"}');
INSERT INTO agent_queue.events VALUES ('shop', 14, '{"seq":14,"at":1798864891.588924,"kind":"completed","task":1,"actor":"a1","detail":"b73e634ee090cf9f6c942ad745aeb5f3e66f633b"}');
INSERT INTO agent_queue.events VALUES ('shop', 15, '{"seq":15,"at":1798864892.319269,"kind":"claimed","task":3,"actor":"a1"}');
INSERT INTO agent_queue.events VALUES ('shop', 16, '{"seq":16,"at":1798864893.519942,"kind":"merge_requested","task":3,"actor":"a1","detail":"agent-queue/3-break-the-check"}');
INSERT INTO agent_queue.events VALUES ('shop', 17, '{"seq":17,"at":1798864894.301639,"kind":"check_failed","task":3,"actor":"a1","detail":"the check failed on top of main"}');
INSERT INTO agent_queue.events VALUES ('shop', 18, '{"seq":18,"at":1798864894.301639,"kind":"failed","task":3,"actor":"a1","detail":"the check failed on top of main"}');
INSERT INTO agent_queue.events VALUES ('shop', 19, '{"seq":19,"at":1798864894.794475,"kind":"claimed","task":5,"actor":"a1"}');
INSERT INTO agent_queue.events VALUES ('shop', 20, '{"seq":20,"at":1798864895.996193,"kind":"needs_you","task":5,"actor":"a1","detail":"approval: a person is to review it"}');
INSERT INTO agent_queue.events VALUES ('shop', 21, '{"seq":21,"at":1798864896.507777,"kind":"claimed","task":2,"actor":"a2"}');
INSERT INTO agent_queue.events VALUES ('shop', 22, '{"seq":22,"at":1798864897.261885,"kind":"added","task":10,"actor":"operator","detail":"Dropped too"}');
INSERT INTO agent_queue.events VALUES ('shop', 23, '{"seq":23,"at":1798864897.622211,"kind":"cancelled","task":10,"actor":"operator"}');
INSERT INTO agent_queue.events VALUES ('shop', 24, '{"seq":24,"at":1798864898.013995,"kind":"added","task":11,"actor":"operator","detail":"Dropped as well"}');
INSERT INTO agent_queue.events VALUES ('shop', 25, '{"seq":25,"at":1798864898.356525,"kind":"cancelled","task":11,"actor":"operator"}');
INSERT INTO agent_queue.events VALUES ('shop', 26, '{"seq":26,"at":1798864898.701102,"kind":"added","task":12,"actor":"operator","detail":"Pick a port"}');
INSERT INTO agent_queue.events VALUES ('shop', 27, '{"seq":27,"at":1798864898.96179,"kind":"claimed","task":12,"actor":"a3"}');
INSERT INTO agent_queue.events VALUES ('shop', 28, '{"seq":28,"at":1798864899.316239,"kind":"needs_you","task":12,"actor":"operator","detail":"answer: Which port?"}');
INSERT INTO agent_queue.events VALUES ('shop', 29, '{"seq":29,"at":1798864899.599057,"kind":"breaker_opened","actor":"codex","detail":"tripped by hand"}');
INSERT INTO agent_queue.migrations VALUES (1, '2027-01-02 04:41:27.226454+00');
INSERT INTO agent_queue.migrations VALUES (2, '2027-01-02 04:41:27.226454+00');
INSERT INTO agent_queue.projects VALUES ('shop', '{"path":"tmp/example/postgres/shop-origin","root":"8c8a344c84f06bc4eb791a90abd734fd2bcad163"}', 2, 34, '{"id":"514c26016e88","revision":34,"last_task":12,"last_event":29,"last_landing":2,"landings":{"1":{"id":1,"request":{"branch":"agent-queue/1-add-the-model","head":"0c81674ea418cc6f66709c0b72c8b8f58e4e58f6","route":{"target":"main","remote":"origin","check":"! grep . bad*"},"since":"8c8a344c84f06bc4eb791a90abd734fd2bcad163","delete_branch":true,"task":1,"result":"Added it.","host":"laptop","clone":"laptop/9f57a653","ref":"refs/agent-queue/work/514c26016e88/1-1798864890601-0c81674ea418cc6f66709c0b72c8b8f58e4e58f6"},"requested_at":1798864890.709525,"state":{"type":"Closed","outcome":{"type":"Merged","commit":"b73e634ee090cf9f6c942ad745aeb5f3e66f633b","base":"8c8a344c84f06bc4eb791a90abd734fd2bcad163"},"at":1798864891.588924,"seconds":{"wait":0.527,"fetch":0.013,"rebase":0.093,"check":0.126,"push":0.089},"delivered":true},"token":"f214b5f1d6b8d597","pushes":[{"base":"8c8a344c84f06bc4eb791a90abd734fd2bcad163","commit":"b73e634ee090cf9f6c942ad745aeb5f3e66f633b","ticked":[1]}]},"2":{"id":2,"request":{"branch":"agent-queue/3-break-the-check","head":"607ca5516c56569281a37950c5af480bad158c7e","route":{"target":"main","remote":"origin","check":"! grep . bad*"},"since":"b73e634ee090cf9f6c942ad745aeb5f3e66f633b","delete_branch":true,"task":3,"host":"laptop","clone":"laptop/9f57a653","ref":"refs/agent-queue/work/514c26016e88/3-1798864893421-607ca5516c56569281a37950c5af480bad158c7e"},"requested_at":1798864893.519942,"state":{"type":"Closed","outcome":{"type":"CheckFailed","base":"b73e634ee090cf9f6c942ad745aeb5f3e66f633b","log":{"path":"/tmp/example/postgres/queues/shop/logs/task-3-check-2.log","tail":"a bug"}},"at":1798864894.301639,"seconds":{"wait":0.489,"fetch":0.028,"rebase":0.1,"check":0.147},"delivered":true},"token":"f29e3ec1a6fffc67"}},"verdicts":[{"commit":"b73e634ee090cf9f6c942ad745aeb5f3e66f633b","check":"! grep . bad*","passed":true,"at":1798864894.297166,"clone":"laptop/9f57a653"},{"commit":"b73e634ee090cf9f6c942ad745aeb5f3e66f633b","check":"! grep . bad*","passed":true,"at":1798864891.588924,"clone":"laptop/9f57a653"}],"breakers":{"codex":{"open_until":1798865199.599057,"reason":"tripped by hand"}},"task_files":{"tasks.md":{"digest":"fe5fff10","branch":"main","commit":"8c8a344c84f06bc4eb791a90abd734fd2bcad163","read_at":1798864887.3483999,"done_keys":["old"]}},"archived":{"cancelled":1}}');
INSERT INTO agent_queue.receipts VALUES ('shop', 1, 'dfb440e82c6d9ccd');
INSERT INTO agent_queue.receipts VALUES ('shop', 2, 'bb88e7fca842f0c7');
INSERT INTO agent_queue.receipts VALUES ('shop', 3, '1a68d515e22d84c5');
INSERT INTO agent_queue.receipts VALUES ('shop', 4, 'b08df5d1d515ea34');
INSERT INTO agent_queue.receipts VALUES ('shop', 5, 'd0f066a365f79d71');
INSERT INTO agent_queue.receipts VALUES ('shop', 6, '28755215ea07c43f');
INSERT INTO agent_queue.receipts VALUES ('shop', 7, '65b8dc5f2b841c88');
INSERT INTO agent_queue.receipts VALUES ('shop', 8, '223dd4eeded195f5');
INSERT INTO agent_queue.receipts VALUES ('shop', 9, '43baf4edc50d6bcd');
INSERT INTO agent_queue.receipts VALUES ('shop', 10, '67f583ad72d6e656');
INSERT INTO agent_queue.receipts VALUES ('shop', 11, '516e4ed9d687f6bf');
INSERT INTO agent_queue.receipts VALUES ('shop', 12, 'c777a95a0b36863b');
INSERT INTO agent_queue.receipts VALUES ('shop', 13, '657b8de4d60479e0');
INSERT INTO agent_queue.receipts VALUES ('shop', 14, 'c0e84e3673117abe');
INSERT INTO agent_queue.receipts VALUES ('shop', 15, '929f857627aab30b');
INSERT INTO agent_queue.receipts VALUES ('shop', 16, '2d88f417a08b9342');
INSERT INTO agent_queue.receipts VALUES ('shop', 17, '1603f793143aeb81');
INSERT INTO agent_queue.receipts VALUES ('shop', 18, '833b6df7c04f0c40');
INSERT INTO agent_queue.receipts VALUES ('shop', 19, '813d5f15a1161280');
INSERT INTO agent_queue.receipts VALUES ('shop', 20, '11652ad9d15f5f49');
INSERT INTO agent_queue.receipts VALUES ('shop', 21, '3b5bf01b9fb1548a');
INSERT INTO agent_queue.receipts VALUES ('shop', 22, 'd4f807ce6264485d');
INSERT INTO agent_queue.receipts VALUES ('shop', 23, '97cc8fc9d31ad3b4');
INSERT INTO agent_queue.receipts VALUES ('shop', 24, 'e981bb479cdba4c8');
INSERT INTO agent_queue.receipts VALUES ('shop', 25, '56e4502e388fd53b');
INSERT INTO agent_queue.receipts VALUES ('shop', 26, '86eddc360dec733d');
INSERT INTO agent_queue.receipts VALUES ('shop', 27, '6661c2d7362c9f25');
INSERT INTO agent_queue.receipts VALUES ('shop', 28, 'eb43b154493512a2');
INSERT INTO agent_queue.receipts VALUES ('shop', 29, 'b8e4dca320870f4f');
INSERT INTO agent_queue.receipts VALUES ('shop', 30, '36ac16ff83a5e3a3');
INSERT INTO agent_queue.receipts VALUES ('shop', 31, 'b1645f388cdf0193');
INSERT INTO agent_queue.receipts VALUES ('shop', 32, '84ab2a99a29b1184');
INSERT INTO agent_queue.receipts VALUES ('shop', 33, 'dd96d97f41d25162');
INSERT INTO agent_queue.receipts VALUES ('shop', 34, '5436b662341a701b');
INSERT INTO agent_queue.tasks VALUES ('shop', 4, 1, false, '{"id":4,"title":"Ship","position":4,"created_at":1798864887.383042,"updated_at":1798864887.383042,"tags":["api"],"source":{"file":"tasks.md","line":6,"anchor":{"title":"Ship","context":"bb9ed83f"},"digest":"8e495a35","depends_on":[1],"clone":"laptop/9f57a653"},"depends_on":[1],"goal":true}');
INSERT INTO agent_queue.tasks VALUES ('shop', 6, 1, false, '{"id":6,"title":"Tell the team","position":6,"created_at":1798864887.383042,"updated_at":1798864887.383042,"tags":["api"],"source":{"file":"tasks.md","line":8,"anchor":{"title":"Tell the team","context":"0c5478dd"},"digest":"0b4e1495","mark_held":true,"clone":"laptop/9f57a653"},"parent":4,"status":"held","hold":{"type":"HeldByMark"},"moved_at":1798864887.383042,"reason":"its mark is [-], which tools read differently","work":{}}');
INSERT INTO agent_queue.tasks VALUES ('shop', 8, 2, false, '{"id":8,"title":"reader: Audit the API","position":8,"created_at":1798864887.935946,"updated_at":1798864887.935946,"role":"reader","needs_no_change":true,"parent":7}');
INSERT INTO agent_queue.tasks VALUES ('shop', 7, 2, false, '{"id":7,"title":"Audit the API","position":7,"created_at":1798864887.935946,"updated_at":1798864887.935946,"goal":true,"relay":{"token_budget":1000,"min_quality":0.7}}');
INSERT INTO agent_queue.tasks VALUES ('shop', 1, 11, false, '{"id":1,"title":"Add the model","position":1.0,"created_at":1798864887.383042,"updated_at":1798864891.588924,"tags":["api"],"source":{"file":"tasks.md","line":3,"anchor":{"title":"Add the model","context":"bb9ed83f","key":"model"},"digest":"0aa0fa18","clone":"laptop/9f57a653"},"priority_level":8,"status":"completed","agent":"a1","completion":{"at":1798864891.588924,"token":"f214b5f1d6b8d597","commit":"b73e634ee090cf9f6c942ad745aeb5f3e66f633b","base":"8c8a344c84f06bc4eb791a90abd734fd2bcad163","landed_from":"0c81674ea418cc6f66709c0b72c8b8f58e4e58f6"},"moved_at":1798864891.588924,"work":{"branch":"agent-queue/1-add-the-model","worktree":"/tmp/example/postgres/queues/shop/worktrees/task-1-f214b5","base":"8c8a344c84f06bc4eb791a90abd734fd2bcad163","clone":"laptop/9f57a653","pushed":"refs/agent-queue/work/514c26016e88/1-1798864890601-0c81674ea418cc6f66709c0b72c8b8f58e4e58f6"},"result":"Added it."}');
INSERT INTO agent_queue.tasks VALUES ('shop', 3, 18, false, '{"id":3,"title":"Break the check","position":3.0,"created_at":1798864887.383042,"updated_at":1798864894.301639,"tags":["api"],"source":{"file":"tasks.md","line":5,"anchor":{"title":"Break the check","context":"bb9ed83f"},"digest":"80298dd3","clone":"laptop/9f57a653"},"status":"failed","agent":"a1","moved_at":1798864894.301639,"reason":"the check failed on top of main","attempts":1,"failure":{"kind":"check_failed","detail":"a bug","at":1798864894.301639},"work":{"branch":"agent-queue/3-break-the-check","worktree":"/tmp/example/postgres/queues/shop/worktrees/task-3-f29e3e","base":"b73e634ee090cf9f6c942ad745aeb5f3e66f633b","clone":"laptop/9f57a653","pushed":"refs/agent-queue/work/514c26016e88/3-1798864893421-607ca5516c56569281a37950c5af480bad158c7e"}}');
INSERT INTO agent_queue.tasks VALUES ('shop', 2, 26, false, '{"id":2,"title":"Add the café route","position":2.0,"created_at":1798864887.383042,"updated_at":1798864896.64066,"description":"with paging","tags":["api"],"files":["api.py"],"source":{"file":"tasks.md","line":4,"anchor":{"title":"Add the café route","context":"bb9ed83f","detail":"54eb73ce"},"digest":"e296ff0b","clone":"laptop/9f57a653"},"status":"in-progress","claim":{"token":"d666118582cef7be","agent":"a2","started_at":1798864896.507777,"lease":1800,"expires_at":1798866696.507777,"host":"laptop","clone":"laptop/9f57a653","request_id":"first"},"agent":"a2","moved_at":1798864896.507777,"work":{"branch":"agent-queue/2-add-the-caf-route","worktree":"/tmp/example/postgres/queues/shop/worktrees/task-2-d66611","base":"b73e634ee090cf9f6c942ad745aeb5f3e66f633b","clone":"laptop/9f57a653"}}');
INSERT INTO agent_queue.tasks VALUES ('shop', 9, 34, true, '{"id":9,"title":"Dropped","position":9.0,"created_at":1798864888.481197,"updated_at":1798864888.88701,"meta":{"k":"v"},"status":"cancelled","moved_at":1798864888.88701,"work":{}}');
INSERT INTO agent_queue.tasks VALUES ('shop', 5, 24, false, '{"id":5,"title":"Write the notes","position":5.0,"created_at":1798864887.383042,"updated_at":1798864895.996193,"tags":["api"],"role":"reviewer","source":{"file":"tasks.md","line":7,"anchor":{"title":"Write the notes","context":"0c5478dd"},"digest":"589509f2","clone":"laptop/9f57a653"},"review":"person","parent":4,"status":"held","hold":{"type":"NeedsPerson","kind":"approval","text":"a person is to review it","since":1798864895.996193},"moved_at":1798864895.996193,"reason":"needs approval: a person is to review it","work":{"branch":"agent-queue/5-write-the-notes","worktree":"/tmp/example/postgres/queues/shop/worktrees/task-5-86e2c4","base":"b73e634ee090cf9f6c942ad745aeb5f3e66f633b","clone":"laptop/9f57a653","pushed":"refs/agent-queue/work/514c26016e88/5-1798864895864-f12061c1514cb089767c5ef28602d2452b0a5779"},"gate":{"offer":{"change":"c1c29d05","text":"a person is to review it","request":{"branch":"agent-queue/5-write-the-notes","head":"f12061c1514cb089767c5ef28602d2452b0a5779","route":{"target":"main","remote":"origin","check":"! grep . bad*"},"since":"b73e634ee090cf9f6c942ad745aeb5f3e66f633b","delete_branch":true,"task":5,"host":"laptop","clone":"laptop/9f57a653"}}}}');
INSERT INTO agent_queue.tasks VALUES ('shop', 10, 28, false, '{"id":10,"title":"Dropped too","position":10.0,"created_at":1798864897.261885,"updated_at":1798864897.622211,"status":"cancelled","moved_at":1798864897.622211,"work":{}}');
INSERT INTO agent_queue.tasks VALUES ('shop', 11, 30, false, '{"id":11,"title":"Dropped as well","position":11.0,"created_at":1798864898.013995,"updated_at":1798864898.356525,"status":"cancelled","moved_at":1798864898.356525,"work":{}}');
INSERT INTO agent_queue.tasks VALUES ('shop', 12, 33, false, '{"id":12,"title":"Pick a port","position":12.0,"created_at":1798864898.701102,"updated_at":1798864899.316239,"status":"held","hold":{"type":"NeedsPerson","kind":"answer","text":"Which port?","since":1798864899.316239},"moved_at":1798864899.316239,"reason":"needs answer: Which port?","work":{}}');
ALTER TABLE ONLY agent_queue.copies
    ADD CONSTRAINT copies_pkey PRIMARY KEY (project, format, id);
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
ALTER TABLE ONLY agent_queue.copies
    ADD CONSTRAINT copies_project_fkey FOREIGN KEY (project) REFERENCES agent_queue.projects(name) ON DELETE CASCADE;
ALTER TABLE ONLY agent_queue.events
    ADD CONSTRAINT events_project_fkey FOREIGN KEY (project) REFERENCES agent_queue.projects(name) ON DELETE CASCADE;
ALTER TABLE ONLY agent_queue.receipts
    ADD CONSTRAINT receipts_project_fkey FOREIGN KEY (project) REFERENCES agent_queue.projects(name) ON DELETE CASCADE;
ALTER TABLE ONLY agent_queue.tasks
    ADD CONSTRAINT tasks_project_fkey FOREIGN KEY (project) REFERENCES agent_queue.projects(name) ON DELETE CASCADE;
