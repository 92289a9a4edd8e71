use redis::Cmd;

/// A Lua script. The redis crate's own type loads a missing script on every node, and fails if any is down.
pub(crate) struct Script {
    source: &'static str,
    hash: String,
}

impl Script {
    pub fn new(source: &'static str) -> Self {
        Self { source, hash: redis::Script::new(source).get_hash().to_owned() }
    }

    /// The start of a call. `with_source` is for a server that does not have the script yet.
    pub fn command(&self, with_source: bool) -> Cmd {
        let mut command = Cmd::with_capacity(16, 512);
        command.arg(&if with_source { ["EVAL", self.source] } else { ["EVALSHA", &self.hash] });
        command
    }
}
