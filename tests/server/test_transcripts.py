from speculative_llama.server.bodies import ChatBody
from speculative_llama.server.transcripts import ChatTranscript


def test_a_client_that_drops_the_thinking_holds_the_prompt_alone():
    question = {"role": "user", "content": "Why?"}
    first = ChatTranscript(ChatBody(messages=[question]))
    first.add({"message": {"content": "<think>Hm.</think>\n\nBecause."}})

    def held(content):
        messages = [question, {"role": "assistant", "content": content}, question]
        proofs = first.proofs()
        return [proofs[each] for each in ChatTranscript(ChatBody(messages=messages)).held(proofs)]

    assert held("<think>Hm.</think>\n\nBecause.") == [True]
    assert held("Because.") == [False]
    assert held("<think>H</think>\n\nBecause.") == held("") == []
