package schema

// The settings file, keelson.yaml, at the repository's root.
#Settings: {
	// The tag value that marks cloud resources as this repository's. Resources
	// made under one owner are not recognised under another.
	owner: *"keelson" | =~"^[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$" @want("at most 63 letters, digits, dots, dashes and underscores") @example("platform-team")

	// The order in which a commit reaches clusters. A cluster is in the first wave that selects it, or else in the last. By default all change together.
	waves?: [...#Wave]

	// The daemon holds a commit that has more destructive changes than this, in all clusters together.
	destroyLimit: *50 | int & >=0 & <=1_000_000_000 @want("a whole number from 0 to 1000000000")
}

#Wave: {
	// What reports call it.
	name!: =~"^[a-z0-9]([-a-z0-9]{0,30}[a-z0-9])?$" @want("up to 32 lower-case letters, digits and inner dashes") @example("staging")

	// The names of its clusters. A * stands for any text.
	clusters?: [...=~"^[-a-z0-9.*]+$"] @want("a cluster's name, in which * stands for any text") @example("*.staging.example.com")

	// What its clusters have in metadata.labels. With clusters too, both must match.
	labels?: [string]: string

	// How many of a commit's clusters change at a time.
	atOnce: *10 | int & >=1 & <=100_000 @want("a whole number from 1 to 100000")

	// How long its changed clusters must stay healthy before the next wave begins. By default, one healthy look is enough.
	soak?: string @format(duration)

	// How long a changed cluster may be unhealthy before it counts as failed.
	healthTimeout: *"15m" | string @format(duration)

	// How many of its clusters may fail without stopping the commit.
	tolerate: *0 | int & >=0 & <=100_000 @want("a whole number from 0 to 100000")
}
