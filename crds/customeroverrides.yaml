# Written by `weir-operator crds crds/`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: customeroverrides.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: CustomerOverride
    plural: customeroverrides
    shortNames:
    - cov
    singular: customeroverride
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.customer
      name: Customer
      type: string
    - jsonPath: .status.limit
      name: Limit
      type: string
    - jsonPath: .spec.expiresAt
      name: Expires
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
        description: >-
          A different limit for one customer, for a time. Set exactly one of
          `multiplier`, `limit` and `action`.
        properties:
          spec:
            description: >-
              A different limit for one customer, for a time. Set exactly one of
              `multiplier`, `limit` and `action`.
            properties:
              action:
                description: Exempt lifts the limits. Block denies every request that the rules match.
                enum:
                - Exempt
                - Block
                type: string
              attribute:
                description: >-
                  The attribute that identifies the customer. The installation's customer
                  attribute by default.
                maxLength: 253
                minLength: 1
                type: string
              burst:
                description: "With `limit`: replaces a TokenBucket's burst. The new limit by default."
                format: int64
                maximum: 1000000000000000
                minimum: 1
                type: integer
              customer:
                description: >-
                  The value that `attribute` must have. `sha256:<hex>` names a secret value by
                  its digest.
                minLength: 1
                type: string
              domain:
                default: default
                description: The domain of the rules that it changes.
                maxLength: 253
                pattern: ^[A-Za-z0-9._-]+$
                type: string
              expiresAt:
                description: When it ends, in RFC 3339. Required unless `permanent` is true.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: is not a time with an offset; write it like "2030-06-02T00:00:00Z"
                  rule: self.matches('^[+-]?[0-9]{4,6}-?[0-9]{2}-?[0-9]{2}[Tt ][0-9:.,]+[Zz+-]')
              limit:
                description: Replaces the limit of the named rules.
                format: int64
                maximum: 1000000000000000
                minimum: 0
                type: integer
              multiplier:
                description: "Scales limit and burst: 10 for ten times as much, 0.5 for half."
                format: double
                type: number
              permanent:
                description: Set to true for an override that never ends.
                type: boolean
              reason:
                description: Why it was granted. Shown to support staff and kept in the audit log.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: is empty; say why, for whoever finds this override later
                  rule: self.trim() != ''
              rules:
                description: The names of the rules that it changes. All overridable rules by default.
                items:
                  maxLength: 253
                  pattern: ^[A-Za-z0-9._-]+$
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              startsAt:
                description: When it starts, in RFC 3339. At once by default.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: is not a time with an offset; write it like "2030-06-02T00:00:00Z"
                  rule: self.matches('^[+-]?[0-9]{4,6}-?[0-9]{2}-?[0-9]{2}[Tt ][0-9:.,]+[Zz+-]')
            required:
            - customer
            - reason
            type: object
            x-kubernetes-validations:
            - fieldPath: .expiresAt
              message: is not after startsAt; move one of them
              rule: "!(has(self.startsAt) && self.startsAt.matches('^2[0-9-]{9}T[0-9]{2}:[0-9]{2}:[0-5][0-9](Z|[+-][01][0-9]:[0-5][0-9])$') && has(self.expiresAt) && self.expiresAt.matches('^2[0-9-]{9}T[0-9]{2}:[0-9]{2}:[0-5][0-9](Z|[+-][01][0-9]:[0-5][0-9])$')) || timestamp(self.startsAt) < timestamp(self.expiresAt)"
            - fieldPath: .multiplier
              message: "is not above 0; use 2 to double the limit, 0.5 to halve it, or action: Block"
              rule: "!has(self.multiplier) || self.multiplier > 0.0"
            - fieldPath: .multiplier
              message: set exactly one of multiplier, limit and action
              rule: "[has(self.multiplier), has(self.limit), has(self.action)].exists_one(given, given)"
            - fieldPath: .rules
              message: is missing; name the rules whose limit this replaces
              rule: "!has(self.limit) || (has(self.rules) && size(self.rules) > 0)"
            - fieldPath: .burst
              message: applies only with limit; set limit, or remove it
              rule: "!has(self.burst) || has(self.limit)"
            - fieldPath: .expiresAt
              message: "give either a time like \"2030-06-02T00:00:00Z\" or permanent: true"
              rule: has(self.expiresAt) != (has(self.permanent) && self.permanent)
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
