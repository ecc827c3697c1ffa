import re

from servers import HOST, Case, Redis, example, pipe_without_reader, report, wait_until


class Subscriber(Case):
    def subscribe(self, *addresses, heartbeat=60, **options):
        endpoints = [part for address in addresses for part in ("--endpoint", address)]
        return self.start(example("subscriber"), "news", "--heartbeat", heartbeat, *endpoints, **options)

    def assert_hears(self, subscriber, redis, text):
        wait_until(lambda: redis.command("publish", "news", text) != "0" and text in subscriber.out, text)

    def test_it_survives_a_kill_a_restart_and_a_freeze(self):
        redis = Redis(self)
        subscriber = self.subscribe(redis.address, heartbeat=1)
        self.assert_hears(subscriber, redis, "at first")

        redis.process.kill()
        wait_until(lambda: "refused" in subscriber.err, "a refused connection")
        redis.start()
        self.assert_hears(subscriber, redis, "after the restart")

        redis.process.freeze()
        wait_until(lambda: subscriber.err.count("no heartbeat") >= 2, "two missed heartbeats")
        redis.process.thaw()
        self.assert_hears(subscriber, redis, "after the freeze")

        subscriber.terminate()
        self.assertEqual(subscriber.wait(), 0)
        report(f"subscribed {subscriber.err.count('subscribed at')} times over {subscriber.err.count('warning')} retries")

    def test_it_moves_past_the_endpoints_that_are_down(self):
        first, second = Redis(self), Redis(self)
        subscriber = self.subscribe(f"{HOST}:{self.reserve_port()}", first.address, second.address)
        self.assert_hears(subscriber, first, "from the first")
        first.process.kill()
        self.assert_hears(subscriber, second, "from the second")

    def test_it_prefers_its_primary_and_follows_a_promotion(self):
        primary = Redis(self)
        standby = Redis(self, "--replicaof", HOST, primary.port)
        subscriber = self.subscribe(primary.address, standby.address)

        def subscribed_at(count):
            wait_until(lambda: subscriber.err.count("subscribed at") == count, "a subscription")
            return re.findall(r"subscribed at (\S+)", subscriber.err)
        self.assertEqual(subscribed_at(1), [primary.address])
        self.assert_hears(subscriber, primary, "from the primary")

        primary.process.kill()
        standby.command("replicaof", "no", "one")
        self.assertEqual(subscribed_at(2)[-1], standby.address)
        self.assert_hears(subscriber, standby, "from the standby")
        self.assertEqual(re.findall(r"retrying in (.*)", subscriber.err), ["0.0 ms"])  # a move waits no backoff

        primary.start()
        standby.command("client", "kill", "type", "pubsub")
        self.assertEqual(subscribed_at(3)[-1], primary.address)

    def test_it_leaves_a_primary_that_freezes(self):
        primary, standby = Redis(self), Redis(self)
        subscriber = self.subscribe(primary.address, standby.address, heartbeat=1)
        self.assert_hears(subscriber, primary, "from the primary")
        primary.process.freeze()
        self.assert_hears(subscriber, standby, "from the standby")

    def test_loading_is_retried(self):
        redis = Redis(self)
        redis.command("eval", "for i = 1, 20000 do redis.call('set', i, string.rep(i, 9)) end", 0)
        redis.command("save")
        redis.process.kill()
        redis.start("--key-load-delay", 5000, "--loading-process-events-interval-bytes", 1024)
        subscriber = self.subscribe(redis.address)
        wait_until(lambda: "failed: LOADING" in subscriber.err, "a refusal")
        redis.command("config", "set", "key-load-delay", 0)
        wait_until(lambda: "subscribed at" in subscriber.err, "the end of loading")

    def assert_stays_subscribed(self, redis, error):
        subscriber = self.subscribe(redis.address)
        wait_until(lambda: error in subscriber.err, error)
        redis.command("publish", "news", "sent once")
        wait_until(lambda: "sent once" in subscriber.out or subscriber.child.poll(), "the message")
        self.assertIn("sent once", subscriber.out)
        self.assertNotIn("retrying", subscriber.err)

    def test_it_stays_subscribed_after_a_failed_save(self):
        redis = Redis(self, "--save", "3600 1")
        self.assertEqual(redis.command("ping"), "PONG")  # it listens before it looks for a saved file
        (self.directory / f"{redis.port}.rdb").mkdir()  # so the saved file cannot be renamed
        redis.command("bgsave")
        wait_until(lambda: "MISCONF" in redis.command("ping"), "the save to fail")
        self.assert_stays_subscribed(redis, "MISCONF")

    def test_it_stays_subscribed_where_ping_is_forbidden(self):
        redis = Redis(self)
        redis.command("acl", "setuser", "default", "-ping")
        self.assert_stays_subscribed(redis, "NOPERM")
        self.assert_stays_subscribed(Redis(self, "--rename-command", "PING", ""), "unknown command")

    def test_a_refusal_that_will_pass_is_retried(self):
        for error in ("LOADING", "BUSY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MISCONF", "OOM", "NOREPLICAS",
                      "ERR max number of clients reached"):
            def refuse(connection, reader, error=error):
                connection.sendall(f"-{error} for now\r\n".encode())
                reader.read()
            with self.subTest(error):
                subscriber = self.subscribe(f"{HOST}:{self.serve(refuse)}")
                wait_until(lambda: "attempt 2 failed" in subscriber.err or subscriber.child.poll(), "a retry")
                self.assertIn(f"attempt 2 failed: {error}", subscriber.err)

    def test_it_leaves_a_replica_that_has_lost_its_master(self):
        stale = Redis(self, "--replicaof", HOST, self.reserve_port(), "--replica-serve-stale-data", "no")
        good = Redis(self)
        self.assert_hears(self.subscribe(stale.address, good.address), good, "from the master")

    def test_control_characters_are_escaped(self):
        redis = Redis(self)
        subscriber = self.subscribe(redis.address)
        wait_until(lambda: "subscribed at" in subscriber.err, "a subscription")
        redis.command("publish", "news", "two\nlines \u009b \u00a3")
        self.assertEqual(wait_until(lambda: subscriber.out, "the message"), "two\\x0alines \\xc2\\x9b \u00a3\n")

    def test_an_empty_password_is_none(self):
        subscriber = self.subscribe(Redis(self).address, env={"REDISCLI_AUTH": ""})
        self.assertIn("subscribed at", wait_until(lambda: subscriber.err, "a subscription"))

    def test_it_outlives_the_reader_of_its_log_but_not_of_its_output(self):
        redis = Redis(self)
        mute = self.subscribe(redis.address, stdout=pipe_without_reader(self))
        wait_until(lambda: redis.command("publish", "news", "lost") == "1", "a subscription")
        self.assertEqual(mute.wait(), 1)
        self.assertIn("standard output", mute.err)
        closed = f"{HOST}:{self.reserve_port()}"
        self.assert_hears(self.subscribe(closed, redis.address, stderr=pipe_without_reader(self)), redis, "heard")

    def test_noauth_is_final(self):
        redis = Redis(self, "--requirepass", "secret")
        refused = self.subscribe(redis.address)
        self.assertEqual(refused.wait(), 1)
        self.assertIn("(not_retryable) after 1 attempt", refused.err)
        self.assertIn("NOAUTH", refused.err)

        admitted = self.subscribe(redis.address, env={"REDISCLI_AUTH": "secret"})
        wait_until(lambda: "subscribed at" in admitted.err, "a subscription")

    def test_a_reply_past_the_limit_is_final(self):
        def handle(connection, reader):
            connection.sendall(b"$99999999999\r\n")
            reader.read()
        subscriber = self.subscribe(f"{HOST}:{self.serve(handle)}")
        self.assertEqual(subscriber.wait(), 1)
        self.assertIn("over the limit", subscriber.err)

    def test_usage(self):
        self.check_usage("subscriber", (["news"], "--endpoint"), (["news", "-e", HOST], "not HOST:PORT"),
                         (["news", "-e", f"{HOST}:70000"], "not HOST:PORT"), (["news", "-e", f"{HOST}:0"], "not HOST:PORT"),
                         (["news", "-e", f"{HOST}:{self.reserve_port() + 65536}"], "not HOST:PORT"))
