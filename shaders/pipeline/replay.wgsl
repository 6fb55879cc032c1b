// Lets all the shaders of one depth share one traversal for each ray type.
//
// Drivers inline every call, so each TraceRay in each shader would be a traversal of its own. Instead
// a shader runs on copies of its arguments, and its first unanswered trace is only noted. That ray
// is traced here, outside the choice of shader, and the shader runs again with the answer, until it has no
// more questions. Only shaders that cannot tell come here, and every run is the same machine code,
// so each takes the same path as the last. REPLAY stands for the prefix of their copies.

// How many traces this run has made, and how many of them have answers.
var<private> REPLAY_asked: u32;
var<private> REPLAY_answered: u32;
var<private> REPLAY_question: XrqI_Trace;
var<private> REPLAY_ray_type: u32;
var<private> REPLAY_answers: array<XrqTraced, REPLAY_MOST>;
