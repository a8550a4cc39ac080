{
	"rules": {
		"api":{"route":["/users/{id}"],"by":"ip","limit":"10/1m","burst":5}
	}
}
