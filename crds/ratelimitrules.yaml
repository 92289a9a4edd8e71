# Written by `weir-operator crds crds/`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ratelimitrules.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: RateLimitRule
    plural: ratelimitrules
    shortNames:
    - rlr
    singular: ratelimitrule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.algorithm
      name: Algorithm
      type: string
    - jsonPath: .status.limit
      name: Limit
      type: string
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.pods
      name: Pods
      type: string
    - jsonPath: .status.note
      name: Note
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.domain
      name: Domain
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.status=="False")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A limit on the requests that match, counted apart for each value of its key.
        properties:
          spec:
            description: A limit on the requests that match, counted apart for each value of its key.
            properties:
              accuracy:
                description: >-
                  Exact (the default) asks Redis on each check. Leased reserves in batches.
                  Approximate counts locally and syncs.
                enum:
                - Exact
                - Leased
                - Approximate
                type: string
              adaptive:
                description: >-
                  Shrinks the limit while a Prometheus query is above a target, and then restores
                  it.
                properties:
                  minPercent:
                    description: The least share of the limit that is left, from 1 to 100. 10 by default.
                    format: int64
                    maximum: 100
                    minimum: 1
                    type: integer
                  query:
                    description: >-
                      PromQL whose value rises with load, such as a latency. Of several series, the
                      highest counts.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  target:
                    description: The highest healthy value of the query. Above 0.
                    exclusiveMinimum: true
                    format: double
                    minimum: 0
                    type: number
                required:
                - query
                - target
                type: object
              algorithm:
                description: How requests are counted.
                enum:
                - TokenBucket
                - LeakyBucket
                - FixedWindow
                - SlidingWindowCounter
                - SlidingWindowLog
                - Concurrency
                type: string
              burst:
                description: "TokenBucket: the most that can be spent at once. The limit by default."
                format: int64
                maximum: 1000000000000000
                minimum: 1
                type: integer
              calendar:
                description: "FixedWindow, in place of `window`: count by the calendar. Weeks start on Monday."
                enum:
                - Day
                - Week
                - Month
                type: string
              costFrom:
                description: >-
                  The attribute that holds this rule's cost, such as tokens or bytes. Absent
                  means 0.
                maxLength: 253
                minLength: 1
                type: string
              costs:
                additionalProperties:
                  format: int64
                  maximum: 1000000000000000
                  minimum: 0
                  type: integer
                description: Route patterns and what a request to each costs. The most specific pattern wins.
                maxProperties: 64
                type: object
              description:
                description: What this rule is for. Support staff see it.
                maxLength: 2048
                type: string
              domain:
                default: default
                description: The rule set that a caller names. Rule names are unique in a domain.
                maxLength: 253
                pattern: ^[A-Za-z0-9._-]+$
                type: string
              enforcePercent:
                description: >-
                  The share of keys that is enforced, always the same ones; the rest is shadowed.
                  100 by default.
                format: int64
                maximum: 100
                minimum: 0
                type: integer
              expiresAt:
                description: When the rule stops applying, in RFC 3339.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: is not a time with an offset; write it like "2030-06-02T00:00:00Z"
                  rule: self.matches('^[+-]?[0-9]{4,6}-?[0-9]{2}-?[0-9]{2}[Tt ][0-9:.,]+[Zz+-]')
              failMode:
                description: "Without Redis: Local (the default; each pod enforces the limit alone), Open or Closed."
                enum:
                - Local
                - Open
                - Closed
                type: string
              key:
                description: The attributes whose values pick the counter. `[global]` is one counter for all.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              limit:
                description: How much is admitted in each window, from 0 (nothing) to 10^15.
                format: int64
                maximum: 1000000000000000
                minimum: 0
                type: integer
              match:
                additionalProperties:
                  type: string
                description: "Attributes and their exact values. `route` takes a pattern: `POST /login`, `GET /users/{id}`, `/admin/*`."
                maxProperties: 64
                type: object
              matchExpressions:
                description: Further conditions on attributes. All must hold.
                items:
                  description: A condition on one attribute.
                  properties:
                    key:
                      description: The attribute's name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    operator:
                      description: How the attribute is compared. NotIn and NotInCidr also hold when it is absent.
                      enum:
                      - In
                      - NotIn
                      - Exists
                      - DoesNotExist
                      - Prefix
                      - Regex
                      - InCidr
                      - NotInCidr
                      type: string
                    values:
                      description: >-
                        Values, prefixes, regular expressions or CIDR ranges. Exists and DoesNotExist
                        take none.
                      items:
                        type: string
                      maxItems: 1024
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - key
                  - operator
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .values
                    message: >-
                      Exists and DoesNotExist take no values, and every other operator needs at least
                      one
                    rule: >-
                      (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) &&
                      size(self.values) > 0)
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              maxDelay:
                description: "LeakyBucket: the longest that a request may wait for its turn. `0s` by default."
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: is not a duration; give a number and a unit (ms, s, m, h, d), like "30s"
                  rule: self.matches('[0-9]') && self.matches('[A-Za-z:]')
              mode:
                description: >-
                  Enforce (the default) denies. Warn allows and tells the caller. Shadow only
                  records. Disabled does nothing.
                enum:
                - Enforce
                - Warn
                - Shadow
                - Disabled
                type: string
              onMissingKey:
                description: >-
                  What to do with a request that lacks an attribute of the key. Skip by default;
                  Shared when failMode is Closed.
                enum:
                - Skip
                - Shared
                - Deny
                type: string
              overridable:
                description: >-
                  Whether overrides may loosen it. By default they may when the key has `api_key`
                  or the override's attribute, and failMode is not Closed.
                type: boolean
              regions:
                description: How regions share the limit. Each counts alone by default.
                properties:
                  home:
                    description: "With Home: the region whose Redis counts for all."
                    maxLength: 253
                    pattern: ^[A-Za-z0-9._-]+$
                    type: string
                  shares:
                    additionalProperties:
                      format: int64
                      maximum: 100
                      minimum: 1
                      type: integer
                    description: "With Share: each region's percentage of the limit. They add up to 100."
                    maxProperties: 64
                    type: object
                  strategy:
                    description: >-
                      Independent counts alone. Share splits the limit. Home counts in one region's
                      Redis. Synced decides locally and exchanges usage.
                    enum:
                    - Independent
                    - Share
                    - Home
                    - Synced
                    type: string
                required:
                - strategy
                type: object
              resetDayFrom:
                description: "With `calendar: Month`: the attribute that holds the customer's billing day, 1 to 31."
                maxLength: 253
                minLength: 1
                type: string
              startsAt:
                description: When the rule starts to apply, in RFC 3339.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: is not a time with an offset; write it like "2030-06-02T00:00:00Z"
                  rule: self.matches('^[+-]?[0-9]{4,6}-?[0-9]{2}-?[0-9]{2}[Tt ][0-9:.,]+[Zz+-]')
              timezone:
                description: "With `calendar`: an IANA time zone such as `America/New_York`. UTC by default."
                maxLength: 253
                type: string
              window:
                description: >-
                  A duration such as `500ms`, `90s`, `1h30m` or `1d`. Required unless `calendar`
                  is set.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: is not a duration; give a number and a unit (ms, s, m, h, d), like "30s"
                  rule: self.matches('[0-9]') && self.matches('[A-Za-z:]')
            required:
            - key
            - algorithm
            - limit
            type: object
            x-kubernetes-validations:
            - fieldPath: .expiresAt
              message: is not after startsAt; move one of them
              rule: "!(has(self.startsAt) && self.startsAt.matches('^2[0-9-]{9}T[0-9]{2}:[0-9]{2}:[0-5][0-9](Z|[+-][01][0-9]:[0-5][0-9])$') && has(self.expiresAt) && self.expiresAt.matches('^2[0-9-]{9}T[0-9]{2}:[0-9]{2}:[0-5][0-9](Z|[+-][01][0-9]:[0-5][0-9])$')) || timestamp(self.startsAt) < timestamp(self.expiresAt)"
            - fieldPath: .adaptive
              message: does not apply to a calendar quota; put it on a rule with a short window
              rule: "!has(self.adaptive) || !has(self.calendar)"
            - fieldPath: .key
              message: use [global] alone, or remove it
              rule: size(self.key) < 2 || !('global' in self.key)
            - fieldPath: .window
              message: is missing; give a duration, like "1m"
              rule: has(self.window) || has(self.calendar)
            - fieldPath: .window
              message: conflicts with calendar; keep one of them
              rule: "!has(self.window) || !has(self.calendar)"
            - fieldPath: .burst
              message: applies only to TokenBucket; remove it, or use that algorithm
              rule: "!has(self.burst) || self.algorithm == 'TokenBucket'"
            - fieldPath: .maxDelay
              message: applies only to LeakyBucket; remove it, or use that algorithm
              rule: "!has(self.maxDelay) || self.algorithm == 'LeakyBucket'"
            - fieldPath: .calendar
              message: applies only to FixedWindow; remove it, or use that algorithm
              rule: "!has(self.calendar) || self.algorithm == 'FixedWindow'"
            - fieldPath: .limit
              message: is too large for SlidingWindowLog; use at most 10000, or SlidingWindowCounter
              rule: self.algorithm != 'SlidingWindowLog' || self.limit <= 10000
            - fieldPath: .timezone
              message: applies only to a calendar; set calendar, or remove it
              rule: "!has(self.timezone) || has(self.calendar)"
            - fieldPath: .resetDayFrom
              message: "applies only to months; set calendar: Month, or remove it"
              rule: "!has(self.resetDayFrom) || (has(self.calendar) && self.calendar == 'Month')"
            - fieldPath: .regions.shares
              message: "strategy: Share needs shares, like {eu: 60, us: 40}, and no other strategy takes them"
              rule: "!has(self.regions) || (self.regions.strategy == 'Share') == (has(self.regions.shares) && size(self.regions.shares) > 0)"
            - fieldPath: .regions.home
              message: "strategy: Home needs the name of a region, and no other strategy takes one"
              rule: "!has(self.regions) || (self.regions.strategy == 'Home') == has(self.regions.home)"
            - fieldPath: .regions.strategy
              message: >-
                Synced applies only to TokenBucket, FixedWindow and SlidingWindowCounter; use
                Share or Home
              rule: "!has(self.regions) || self.regions.strategy != 'Synced' || self.algorithm in ['TokenBucket', 'FixedWindow', 'SlidingWindowCounter']"
            - fieldPath: .costs
              message: conflicts with costFrom; keep one of them
              rule: "!((has(self.costs) && size(self.costs) > 0) && has(self.costFrom))"
            - fieldPath: .algorithm
              message: Concurrency has no costs; remove costs and costFrom
              rule: >-
                self.algorithm != 'Concurrency' || !((has(self.costs) && size(self.costs) > 0)
                || has(self.costFrom))
            - fieldPath: .accuracy
              message: applies only to TokenBucket, FixedWindow and SlidingWindowCounter; remove it
              rule: "!has(self.accuracy) || self.accuracy == 'Exact' || self.algorithm in ['TokenBucket', 'FixedWindow', 'SlidingWindowCounter']"
          status:
            description: What Weir has made of this resource.
            properties:
              conditions:
                description: "Accepted: the spec is valid and allowed. Ready: every live limiter has it. Effective: nothing hides an override."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed. If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              enforcedGeneration:
                description: >-
                  The generation that limiters are given. After a bad edit it is the last good
                  one.
                format: int64
                type: integer
              limit:
                description: The enforced generation's limit, in short.
                type: string
              mode:
                description: A rule's mode, as limiters apply it now.
                enum:
                - Enforce
                - Warn
                - Shadow
                - Disabled
                type: string
              note:
                description: One word for what needs attention, if anything does.
                type: string
              observedGeneration:
                description: The generation that this status is about.
                format: int64
                type: integer
              pods:
                description: How many of the live limiters have the enforced generation, such as `3/3`.
                type: string
              shadowUntil:
                description: An administrator has put this rule in Shadow until then, whatever its spec says.
                format: date-time
                type: string
              state:
                description: Scheduled, Active, Expired or Invalid.
                enum:
                - Scheduled
                - Active
                - Expired
                - Invalid
                type: string
            required:
            - observedGeneration
            - state
            - conditions
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
