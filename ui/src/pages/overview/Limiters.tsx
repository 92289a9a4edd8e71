import { useQuery } from "@tanstack/react-query";
import { api, unwrap, type Schemas } from "../../api/client";
import { LIVE_MS } from "../../api/hooks";
import { Meter } from "../../components/controls";
import { Badge, Card } from "../../components/layout";
import { Empty, Loaded } from "../../components/states";
import { Table } from "../../components/Table";
import { Ago } from "../../components/values";
import { bytes } from "../../lib/format";

export function Limiters() {
  const query = useQuery({
    queryKey: ["limiters"],
    queryFn: () => unwrap(api.GET("/api/v1/limiters")),
    refetchInterval: LIVE_MS,
  });
  return (
    <Loaded query={query} what="the limiter pods">
      {({ revision, pods, redis }) => (
        <div className="columns wide-first">
          <Card title="Limiter pods" aside={<span className="muted small">The newest revision is {revision}</span>}>
            {pods.length > 0 ? (
              <Pods pods={pods} />
            ) : (
              <Empty title="No pod is reporting">
                Check that the limiters run and reach NATS. A running pod goes on with the rules that it has.
              </Empty>
            )}
          </Card>
          <Card title="Redis" aside={redis && <Health healthy={redis.healthy} />}>
            {redis ? (
              <Memory {...redis} />
            ) : (
              <Empty title="No reading">No limiter answered, or counters are kept in memory.</Empty>
            )}
          </Card>
        </div>
      )}
    </Loaded>
  );
}

function Health({ healthy }: { healthy: boolean }) {
  return <Badge tone={healthy ? "good" : "bad"}>{healthy ? "Healthy" : "Unreachable"}</Badge>;
}

function Pods({ pods }: { pods: Schemas["LimiterPod"][] }) {
  return (
    <Table
      label="Limiter pods"
      rows={pods}
      columns={[
        { header: "Pod", cell: ({ name }) => <span className="name">{name}</span> },
        pods.some(({ region }) => region) && { header: "Region", cell: ({ region }) => region },
        pods.some(({ version }) => version !== pods[0]?.version) && {
          header: "Version",
          cell: ({ version }) => version,
        },
        {
          header: "Revision",
          kind: "nowrap",
          cell: ({ revision, current }) => (
            <>
              {revision} <Badge tone={current ? "good" : "warn"}>{current ? "Current" : "Behind"}</Badge>
            </>
          ),
        },
        { header: "Redis", cell: ({ redisHealthy }) => <Health healthy={redisHealthy} /> },
        { header: "Last heard", kind: "number", cell: ({ lastSeenAt }) => <Ago at={lastSeenAt} /> },
      ]}
    />
  );
}

function Memory({ usedMemoryBytes: used, maxMemoryBytes: max }: Schemas["RedisStatus"]) {
  if (used == null) return <Empty title="Memory use is unknown">Redis did not say.</Empty>;
  return (
    <div className="padded counter">
      <p className="figure">{bytes(used)}</p>
      <p className="muted small">{max ? `of ${bytes(max)} in use` : "in use, with no memory limit set"}</p>
      {max != null && (
        <Meter label="Redis memory in use" value={used} max={max} tone={used > 0.8 * max ? "bad" : "accent"} />
      )}
    </div>
  );
}
